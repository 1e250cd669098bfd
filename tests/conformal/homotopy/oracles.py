"""Full conformal prediction by its definition: refit on n + 1 rows, with other people's solvers."""

import numpy as np
from scipy.optimize import linprog, minimize
from sklearn.linear_model import ElasticNet

from surestat.conformal._sets.ranks import conformal_rank


def elastic_net(alpha, l1_ratio=1.0, intercept=True):
    def residuals(X, y):
        held = alpha * (len(y) - 1) / len(y)
        model = ElasticNet(held, l1_ratio=l1_ratio, fit_intercept=intercept)
        return y - model.set_params(tol=1e-13, max_iter=10**6).fit(X, y).predict(X)

    return residuals


def huber_lasso(alpha, delta):
    """Huber's loss is the least of |r - shift|^2 / 2 + delta |shift| over the shift."""

    def residuals(X, y):
        shifts = np.eye(len(y)) * alpha * (len(y) - 1) / delta
        model = ElasticNet(alpha * (len(y) - 1) / len(y), l1_ratio=1, tol=1e-13, max_iter=10**6)
        model.fit(np.hstack([X, shifts]), y)
        return y - X @ model.coef_[: X.shape[1]] - model.intercept_

    return residuals


def convex(loss, slope, alpha, intercept=True):
    def residuals(X, y):
        Z = np.column_stack([X, np.full(len(y), 1.0 * intercept)])
        penalty = np.append(np.full(X.shape[1], alpha), 0.0)

        def objective(b):
            r = y - Z @ b
            return loss(r).sum() + penalty @ b**2 / 2, penalty * b - slope(r) @ Z

        start = np.zeros(Z.shape[1])
        return y - Z @ minimize(objective, start, jac=True, method="BFGS", tol=1e-10).x

    return residuals


def clipped(low, high, alpha, intercept=True):
    def loss(r):
        return r.clip(low, high) * (r - r.clip(low, high) / 2)

    return convex(loss, lambda r: r.clip(low, high), alpha, intercept)


def pinball_dual(X, y, quantile):
    Z = np.column_stack([X, np.ones(len(y))])
    return linprog(-y, A_eq=Z.T, b_eq=np.zeros(Z.shape[1]), bounds=(quantile - 1, quantile)).x


def pvalue(residuals, X, y, x, candidate):
    scores = np.abs(residuals(np.vstack([X, x]), np.append(y, candidate)))
    return np.mean(scores >= scores[-1] - 1e-9)


def holds(pieces, value):
    return bool(((pieces[:, 0] <= value) & (value <= pieces[:, 1])).any())


def check_against_refits(model, residuals, X, y, new, level=0.8, nudge=1e-5):
    """Compare sets and p-values with refits just inside and outside each end, and far away."""
    model.fit(X, y)
    least = 1 - conformal_rank(level, len(y)) / (len(y) + 1) + 1e-9
    for x, pieces in zip(new, model.predict_set(new, level), strict=True):
        ends = pieces[np.isfinite(pieces)]
        width = np.ptp(ends) if len(ends) > 1 else 1.0
        far = model.predict([x]) + width * np.array([-5, 5])
        for candidate in [*(ends - nudge * width), *(ends + nudge * width), *far]:
            p = pvalue(residuals, X, y, x, candidate)
            assert holds(pieces, candidate) == (p > least)
            assert np.isclose(model.predict_pvalue([x], [candidate])[0], p)


def held_out(model, X, y, level):
    """Hold out each row in turn; return whether its set holds it, and its p-value."""
    covered, pvalues = [], []
    for i in range(len(y)):
        model.fit(np.delete(X, i, axis=0), np.delete(y, i))
        covered.append(holds(model.predict_set(X[[i]], level)[0], y[i]))
        pvalues.append(model.predict_pvalue(X[[i]], y[[i]])[0])
    return np.array(covered), np.array(pvalues)


def check_held_out(model, X, y, tied):
    covered, pvalues = held_out(model, X, y, 0.8)
    assert np.array_equal(covered, pvalues > 0.2 + 1e-9)
    # The p-values are the ranks of one set of scores only if all n + 1 fits are the same fit.
    assert np.allclose(pvalues, (pvalues[:, None] >= pvalues).mean(axis=1))
    assert covered.sum() >= 0.8 * len(y) if tied else covered.sum() == 0.8 * len(y)


def assert_same_sets(ours, theirs, tolerance=1e-7):
    assert [len(pieces) for pieces in ours] == [len(pieces) for pieces in theirs]
    np.testing.assert_allclose(np.vstack(ours), np.vstack(theirs), rtol=tolerance, atol=tolerance)
