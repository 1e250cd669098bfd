"""Speed of the conformal lasso, Huber and quantile regression."""

import tempfile
import warnings
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from sklearn.linear_model import HuberRegressor, Lasso, LassoCV, lasso_path

from benchmarks.conformal.problems import Problem, cv_plus, fit_and_predict, split
from benchmarks.harness import (
    Row,
    alone,
    best_time,
    command_rows,
    headline,
    installed,
    overhead,
    peer_time,
    run_process,
    second_core,
    versus,
)
from surestat._core.types import Floats, Seed
from surestat.conformal import ConformalHuber, ConformalLasso, ConformalQuantile

PEERS = ("mapie",)

_NEW, _ACTIVE = 1000, 10
_LASSO_TARGETS = {(200, 100): 2, (2000, 500): 1 / 3, (500, 5000): 1 / 3, (100_000, 50): 1}
_DEFAULTS = {"lasso": ConformalLasso, "huber": ConformalHuber, "quantile": ConformalQuantile}
_LARGE_JOB = """
import numpy as np
from surestat.conformal import {model}
rng = np.random.default_rng(0)
X, new = rng.normal(size=(2, 150_000, 20))
{model}().fit(X, X.sum(axis=1) + rng.normal(size=len(X))).predict_interval(new)
"""


def sparse(n: int, d: int, new: int = _NEW, rng: Seed = 1) -> Problem:
    """Return Gaussian rows whose target is the sum of ten columns, plus noise of variance 1."""
    rng = np.random.default_rng(rng)
    X = rng.normal(size=(n + new, d))
    y = X[:, :_ACTIVE].sum(axis=1) + rng.normal(size=n + new)
    return X[:n], y[:n], X[n:], y[n:]


def sweep() -> Iterator[Row]:
    """Time a fit plus its 90% intervals, for 1,000 new rows unless the case says otherwise."""
    for model in (ConformalLasso(0.1), ConformalQuantile(0)):
        _time(model, sparse(200, 2, 1))  # compiles
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", module="sklearn")
        for size, target in _LASSO_TARGETS.items():
            yield from _lasso(*size, target)
        yield from _huber()
        yield from _tuned_lasso()
        yield from _quantile()
    yield from _large()
    yield from _scaling()
    yield from _commands()


def _time(model: Any, problem: Problem, level: Any = 0.9) -> float:
    X, y, new, _ = problem
    return best_time(partial(fit_and_predict, model, X, y, new, level), budget=0.25)


def _cv_plus(regressor: Any, problem: Problem, rows: int = _NEW) -> tuple[float | None, str]:
    """Return the time of MAPIE's CV+, its prediction scaled up from so many `rows`."""
    if not installed("mapie"):
        return None, ""
    X, y, new, _ = problem
    fitted = []
    seconds = best_time(lambda: fitted.append(cv_plus(regressor, X, y)), budget=0.25)
    seconds += best_time(lambda: fitted[-1].predict_interval(new[:rows]), budget=0.25) * _NEW / rows
    return seconds, f"peer scaled from {rows} new rows" * (rows < _NEW)


def _ten_active(X: Floats, y: Floats) -> float:
    """Return the smallest penalty on a fine grid at which at most ten columns are active."""
    grid = np.geomspace(1, 0.02, 40)
    alphas, coefs, _ = lasso_path(
        X - X.mean(axis=0), y - y.mean(), alphas=grid[grid > len(y) ** -0.5]
    )
    return float(alphas[np.count_nonzero(coefs, axis=0) <= _ACTIVE].min())


def _lasso(n: int, d: int, target: float) -> Iterator[Row]:
    problem = X, y, new, _ = sparse(n, d)
    alpha = _ten_active(X, y)
    case = f"lasso with ten active columns, ({n:,}, {d:,})"
    ours = _time(ConformalLasso(alpha), problem)
    theirs, remark = _cv_plus(Lasso(alpha), problem, _NEW if n < 10_000 else 100)
    yield versus(case, ours, "MAPIE CV+", theirs, at_least=target, remark=remark)
    theirs = peer_time("mapie", lambda: split(Lasso(alpha), X, y).predict_interval(new), budget=0.2)
    yield versus(case, ours, "MAPIE split conformal", theirs)
    if n > 200:
        limit = best_time(lambda: _linear_algebra(X, new), budget=0.25)
        yield overhead(case, ours, "its BLAS and LAPACK calls", limit)


def _linear_algebra(X: Floats, new: Floats) -> None:
    """Decompose the smaller Gram matrix, and find the leverage of all rows."""
    if X.shape[1] > len(X):
        new @ X.T @ np.linalg.eigh(X @ X.T)[1]
    else:
        vectors = np.linalg.eigh(X.T @ X)[1]
        X @ vectors, new @ vectors


def _huber() -> Iterator[Row]:
    peer = HuberRegressor(alpha=10.0)
    for n, d in ((200, 100), (2000, 500)):
        problem = X, y, new, _ = sparse(n, d)
        case, ours = f"Huber, ({n:,}, {d:,})", _time(ConformalHuber(10.0, 1.35), problem)
        theirs, _ = _cv_plus(peer, problem)
        yield versus(case, ours, "MAPIE CV+", theirs, at_least=1 / 2)
        halves = peer_time(
            "mapie", lambda X=X, y=y, new=new: split(peer, X, y).predict_interval(new)
        )
        yield versus(case, ours, "MAPIE split conformal", halves)
        smooth = _time(ConformalHuber(10.0, 1.35, smooth=True), problem)
        case = f"pseudo-Huber, fit and 1,000 intervals, {n:,} rows of {d:,} columns"
        row = versus(case, smooth, "MAPIE CV+ of Huber", theirs, at_least=1 / 2)
        yield headline(row) if n > 200 else row


def _tuned_lasso() -> Iterator[Row]:
    """Time three samples of each size, since the work depends on the penalty that is chosen."""
    peer = LassoCV(alphas=20, eps=0.01, cv=3)
    for n, d in ((200, 100), (100, 1000)):
        problems = [sparse(n, d, rng=seed) for seed in (1, 2, 3)]
        ours = float(np.mean([_time(ConformalLasso(), problem) for problem in problems]))
        times = [_cv_plus(peer, problem)[0] or np.nan for problem in problems]
        theirs = float(np.mean(times)) if installed("mapie") else None
        case = f"`ConformalLasso`, fit and 1,000 intervals, {n:,} rows of {d:,} columns"
        remark = "mean of three samples; the peer tunes on 20 penalties and 3 folds"
        row = versus(case, ours, "MAPIE CV+", theirs, at_least=1, remark=remark)
        yield headline(row) if d > n else row


def _quantile() -> Iterator[Row]:
    problem = X, y, new, _ = sparse(1000, 20)

    def peer() -> None:
        from mapie.regression import ConformalizedQuantileRegressor

        model = ConformalizedQuantileRegressor(confidence_level=0.9).fit(X[:500], y[:500])
        model.conformalize(X[500:], y[500:]).predict_interval(new)

    theirs = peer_time("mapie", peer)
    for name, alpha in (("tuned", "auto"), ("unpenalised", 0)):
        ours = _time(ConformalQuantile(alpha, random_state=0), problem)
        yield versus(f"{name} quantiles, (1,000, 20)", ours, "MAPIE split quantiles", theirs)


def _large() -> Iterator[Row]:
    X, y, new, _ = sparse(150_000, 20, 150_000)
    for name, model in _DEFAULTS.items():
        job = _LARGE_JOB.format(model=model.__name__)
        memory = run_process(["-c", job], Path.cwd()).megabytes
        case = f"{name}, 150,000 training and 150,000 new rows of 20 columns"
        yield alone(case, memory, at_most=500, unit="MB", remark="the whole process")
        yield second_core(case, partial(fit_and_predict, model(), X, y, new))


def _scaling() -> Iterator[Row]:
    for name, model in _DEFAULTS.items():
        usual = _time(model(), sparse(5000, 20))
        larger = {
            "times the training rows": (sparse(50_000, 20),),
            "times the columns": (sparse(5000, 200),),
            "times the new rows": (sparse(5000, 20, 10 * _NEW),),
            "confidence levels": (sparse(5000, 20), np.linspace(0.9, 0.5, 10)),
        }
        for axis, job in larger.items():
            yield overhead(f"{name}, ten {axis}", _time(model(), *job), "(5,000, 20)", usual)


def _commands() -> Iterator[Row]:
    X, y, new, _ = sparse(200, 10, 50)
    libraries = ["cyclopts", "numba", "polars", "sklearn.linear_model"]
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        pl.DataFrame(X).with_columns(y=y).write_csv(folder / "train.csv")
        pl.DataFrame(new).write_csv(folder / "new.csv")
        line = "predict train.csv new.csv --target y --model lasso"
        yield from command_rows(line, folder, libraries, repeats=2)
