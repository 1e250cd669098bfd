"""Full conformal ridge regression by its definition: one refit for each candidate."""

import numpy as np

POWERS = {"absolute": 0, "studentized": 1, "loo": 2}


def linear_data(n, d, seed=0, signal=2.0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, d))
    return X, X @ rng.normal(size=d) * signal / np.sqrt(d) + rng.normal(size=n)


def residual_maker(gram, alpha, intercept):
    """Return P, for which the residuals are P y, and the log determinant of the likelihood."""
    n = len(gram)
    free = np.linalg.svd(np.ones((n, 1)))[0][:, 1:] if intercept else np.eye(n)
    covariance = np.eye(free.shape[1]) + free.T @ gram @ free / alpha
    return free @ np.linalg.solve(covariance, free.T), np.linalg.slogdet(covariance)[1]


def refit_pvalue(gram, y, alphas, score, intercept):
    """Return the p-value of the last row, at the penalty of highest restricted likelihood."""
    fits = [residual_maker(gram, alpha, intercept) for alpha in alphas]
    P, _ = min(fits, key=lambda fit: y @ fit[0] @ y * np.exp(fit[1] / (len(y) - intercept)))
    scores = np.abs(P @ y) / np.diag(P) ** (POWERS[score] / 2)
    return np.mean(scores >= scores[-1] * (1 - 1e-12))


def probes(pieces):
    """Return points just inside and outside each end, within each piece and hole, and far off."""
    ends = pieces[np.isfinite(pieces)]
    if not len(ends):
        return np.array([-1e4, -1.0, 0.0, 1.0, 1e4])
    step = 1e-6 * (np.ptp(ends) or 1.0)
    far = ends.mean() + step * np.array([-1e9, -3e6, 3e6, 1e9])
    return np.concatenate([ends - step, ends + step, (ends[1:] + ends[:-1]) / 2, far])


def holds(pieces, value):
    return bool(np.any((pieces[:, 0] <= value) & (value <= pieces[:, 1])))


def held_out_count(model, X, y, level):
    """Hold out each row in turn, and count those that lie in their sets."""
    count = 0
    for i in range(len(y)):
        rest = np.arange(len(y)) != i
        [pieces] = model.fit(X[rest], y[rest]).predict_set(X[i : i + 1], level)
        count += holds(pieces, y[i])
    return count
