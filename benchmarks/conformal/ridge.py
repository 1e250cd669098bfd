"""Speed of conformal ridge regression, and of what all the estimators share."""

import tempfile
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import polars as pl
from sklearn.kernel_ridge import KernelRidge
from sklearn.linear_model import Ridge, RidgeCV

from benchmarks.conformal.problems import PENALTIES, cv_plus, fit_and_predict, gaussian, split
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
from surestat import SurestatWarning
from surestat._core.types import Floats
from surestat.cli.examples import conformal as example
from surestat.conformal import ConformalKernelRidge, ConformalRidge

PEERS = ("mapie", "online_cp")

_SIZES = ((200, 100), (2000, 500), (500, 5000), (100_000, 50))
_NEW, _ALPHA = 1000, 10.0
_LARGE_JOB = """
import numpy as np
from surestat.conformal import ConformalRidge
rng = np.random.default_rng(0)
X, new = rng.normal(size=(2, 150_000, 20))
ConformalRidge().fit(X, X.sum(axis=1) + rng.normal(size=len(X))).predict_interval(new)
"""


def sweep() -> Iterator[Row]:
    """Time a fit plus its 90% intervals, for 1,000 new rows unless the case says otherwise."""
    for n, d in _SIZES:
        yield from _against_peers(n, d)
    yield from _kernel()
    yield from _one_row()
    yield from _messy()
    yield from _large()
    yield from _frames()
    yield from _scaling()
    yield from _command()


def _time(model: Any, X: Any, y: Floats, new: Any, level: Any = 0.9) -> float:
    return best_time(partial(fit_and_predict, model, X, y, new, level))


def _against_peers(n: int, d: int) -> Iterator[Row]:
    X, y, new, _ = gaussian(n, d, _NEW)
    size = f"({n:,}, {d:,})"
    fixed, tuned = (_time(ConformalRidge(alpha), X, y, new) for alpha in (_ALPHA, "auto"))
    theirs, remark = _online_cp(X, y, new)
    target = 100 if d < 5000 else None
    yield versus(f"fixed ridge, {size}", fixed, "online-cp", theirs, at_least=target, remark=remark)
    theirs = peer_time("mapie", lambda: split(Ridge(_ALPHA), X, y).predict_interval(new))
    yield versus(f"fixed ridge, {size}", fixed, "MAPIE split conformal", theirs)
    theirs, remark = _tuned_cv_plus(X, y, new)
    case = f"`ConformalRidge`, fit and 1,000 intervals, {n:,} rows of {d:,} columns"
    row = versus(case, tuned, "MAPIE CV+", theirs, at_least=5 if d < 5000 else None, remark=remark)
    yield headline(row) if (n, d) == _SIZES[1] else row
    if n > 200:
        limit = best_time(partial(_linear_algebra, X, new))
        yield overhead(f"tuned ridge, {size}", tuned, "its BLAS and LAPACK calls", limit)


def _linear_algebra(X: Floats, new: Floats) -> None:
    """Decompose the smaller Gram matrix, and bring all rows into its eigenvectors."""
    if X.shape[1] > len(X):
        vectors = np.linalg.eigh(X @ X.T)[1]
        new @ X.T @ vectors @ vectors.T
    else:
        vectors = np.linalg.eigh(X.T @ X)[1]
        X @ vectors, new @ vectors


def _scaled(fit: Callable[[], Any], predict: Callable[[Any, int], Any], rows: int) -> float:
    """Return the time of a fit, plus that of predicting `rows` rows scaled up to all."""
    models = []
    fitting = best_time(lambda: models.append(fit()), budget=0.25)
    return fitting + best_time(lambda: predict(models[-1], rows), budget=0.25) * _NEW / rows


def _online_cp(X: Floats, y: Floats, new: Floats) -> tuple[float | None, str]:
    if not installed("online_cp"):
        return None, ""
    import online_cp

    wide = X.shape[1] > len(X)
    rows = 20 if len(X) <= 500 else 2

    def fit() -> Any:
        model = (
            online_cp.KernelConformalRidgeRegressor(online_cp.LinearKernel(), a=_ALPHA)
            if wide
            else online_cp.ConformalRidgeRegressor(a=_ALPHA)
        )
        model.learn_initial_training_set(X, y)
        return model

    seconds = _scaled(fit, lambda model, m: [model.predict(x, epsilon=0.1) for x in new[:m]], rows)
    return seconds, f"peer scaled from {rows} new rows" + ", in its faster kernel form" * wide


def _tuned_cv_plus(X: Floats, y: Floats, new: Floats) -> tuple[float | None, str]:
    if not installed("mapie"):
        return None, ""
    rows = _NEW if len(X) < 10_000 else 100
    fit = partial(cv_plus, RidgeCV(PENALTIES), X, y)
    seconds = _scaled(fit, lambda model, m: model.predict_interval(new[:m]), rows)
    return seconds, f"peer scaled from {rows} new rows" * (rows < _NEW)


def _kernel() -> Iterator[Row]:
    X, y, new, _ = gaussian(1000, 10, _NEW)
    ours = _time(ConformalKernelRidge(), X, y, new)
    model = KernelRidge(kernel="rbf")
    theirs = peer_time("mapie", lambda: cv_plus(model, X, y).predict_interval(new))
    remark = "the peer does not tune"
    yield versus("tuned kernel ridge, (1,000, 10)", ours, "MAPIE CV+", theirs, remark=remark)


def _one_row() -> Iterator[Row]:
    X, y, new, _ = gaussian(2000, 500, 25)
    model = ConformalRidge()
    fitting = best_time(lambda: model.fit(X, y))
    each = best_time(lambda: [model.predict_interval(x[None]) for x in new]) / len(new)
    yield overhead("one new row at (2,000, 500)", each, "the fit", fitting, at_most=0.02)
    X, y, new, _ = gaussian(100_000, 20, 1)
    model = ConformalRidge(standardize=True)
    fitting = best_time(lambda: model.fit(X, y))
    each = best_time(lambda: model.predict_interval(new))
    yield overhead("one new row at (100,000, 20), standardized", each, "the fit", fitting)


def _messy() -> Iterator[Row]:
    """Time what real frames bring: an id, free text, a missing column, and the check for shifts."""
    for n in (3000, 30_000):
        X, y, new, truth = gaussian(n, 10, _NEW)
        words = np.random.default_rng(0).zipf(1.2, n + _NEW).astype(str)
        plain = pl.DataFrame(np.vstack([X, new]))
        model, size = ConformalRidge(standardize=True), f"({n:,}, 10)"
        usual = _time(model, plain[:n], y, plain[n:])
        for name, column in (("an id", np.arange(n + _NEW).astype(str)), ("a text", words)):
            table = plain.with_columns(extra=column)
            with warnings.catch_warnings(action="ignore", category=SurestatWarning):
                ours = _time(model, table[:n], y, table[n:])
            yield overhead(f"{name} column, {size}", ours, "the frame without it", usual)
        ours = _time(model, plain[:n], y, plain[n:].with_columns(column_0=np.nan))
        yield overhead(f"a column missing in the new rows, {size}", ours, "whole rows", usual)
        ours = best_time(partial(_fit_and_assess, model, plain[:n], y, plain[n:], truth))
        yield overhead(f"`assess` and its summary, {size}", ours, "intervals alone", usual)


def _fit_and_assess(model: Any, X: Any, y: Floats, new: Any, truth: Floats) -> str:
    return str(model.fit(X, y).assess(new, truth))


def _large() -> Iterator[Row]:
    case = "150,000 training and 150,000 new rows of 20 columns"
    memory = run_process(["-c", _LARGE_JOB], Path.cwd()).megabytes
    yield alone(case, memory, at_most=500, unit="MB", remark="the whole process")
    for name, shape in (
        (case, (150_000, 20, 150_000)),
        ("(2,000, 500), 20,000 new rows", (2000, 500, 20_000)),
    ):
        X, y, new, _ = gaussian(*shape)
        yield second_core(name, partial(fit_and_predict, ConformalRidge(), X, y, new))


def _frames() -> Iterator[Row]:
    for n, d in _SIZES:
        X, y, new, _ = gaussian(n, d, _NEW)
        array = _time(ConformalRidge(), X, y, new)
        for name, frame in (
            ("pandas", pd.DataFrame),
            ("polars", partial(pl.DataFrame, orient="row")),
        ):
            ours = _time(ConformalRidge(), frame(X), y, frame(new))
            yield overhead(f"a {name} frame, ({n:,}, {d:,})", ours, "an array", array, at_most=1.3)


def _scaling() -> Iterator[Row]:
    def seconds(
        n: int = 10_000,
        d: int = 20,
        m: int = _NEW,
        categories: int = 0,
        levels: int = 1,
        **options: Any,
    ) -> float:
        X, y, new, _ = gaussian(n, d, m)
        if categories:
            X, new = (
                pl.DataFrame(Z).with_columns(kind=(np.arange(len(Z)) % categories).astype(str))
                for Z in (X, new)
            )
        return _time(ConformalRidge(**options), X, y, new, np.linspace(0.9, 0.5, levels))

    usual, base = seconds(), "(10,000, 20)"
    yield overhead("ten times the training rows", seconds(n=100_000), base, usual)
    yield overhead("ten times the columns", seconds(d=200), base, usual)
    yield overhead("ten times the new rows", seconds(m=10_000), base, usual)
    yield overhead("ten confidence levels", seconds(levels=10), base, usual)
    yield overhead(
        "a category of 200 levels", seconds(categories=200), "20 levels", seconds(categories=20)
    )
    yield overhead("`standardize=True`", seconds(standardize=True), base, usual)


def _command() -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as folder:
        for name, table in example.tables().items():
            table.write_csv(Path(folder, name))
        line = "predict patients.csv new-patients.csv --target progression --keep patient"
        line += " --model ridge"
        yield from command_rows(line, Path(folder), ["numpy", "polars", "sklearn.base", "cyclopts"])
