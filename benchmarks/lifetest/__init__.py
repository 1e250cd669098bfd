"""The speed sweep of the life test. Its modules `coverage` and `accuracy` have the statistics."""

import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import polars as pl

from benchmarks.harness import (
    Row,
    alone,
    best_time,
    command_rows,
    headline,
    overhead,
    peak_megabytes,
    run_command,
    second_core,
    versus,
)
from benchmarks.lifetest import censored, peers
from surestat import lifetest
from surestat.cli.examples.lifetest import COMMANDS, tables

PEERS = ("statsmodels", "surpyval", "lifelines")

Table = dict[str, np.ndarray]

_ROOM = {"kelvin": 298.15}
_GLM = "statsmodels' binomial GLM"
_fit = partial(lifetest.fit, stress={"kelvin": "arrhenius-K"}, family="loglogistic")


def sweep() -> Iterator[Row]:
    """Time fits, bounds, resampling and the commands."""
    yield from _small_fits()
    yield from _bounds()
    yield from censored.sweep()
    yield from _large_fits()
    yield from _scaling()
    yield from _commands()


def _simulated(kelvin: np.ndarray, time: np.ndarray, tested: int) -> Table:
    probability = 1 / (1 + np.exp(-2.2 * (np.log(time) + 12 - 4800 / kelvin)))
    failed = np.random.default_rng(1).binomial(tested, probability)
    return {"kelvin": kelvin, "time": time, "tested": np.full(len(time), tested), "failed": failed}


def _grid(side: int) -> Table:
    kelvin, time = np.meshgrid(np.linspace(310, 340, side), np.geomspace(8, 40, side))
    return _simulated(kelvin.ravel(), time.ravel(), 20)


def _distinct(rows: int) -> Table:
    rng = np.random.default_rng(0)
    return _simulated(rng.uniform(310, 340, rows), rng.lognormal(2.8, 0.6, rows), 1)


def _small_fits() -> Iterator[Row]:
    for side in (3, 10):
        data, cells = _grid(side), f"{side**2} cells"
        glm = peers.warm_time("statsmodels", peers.glm(data))
        arrays = best_time(partial(_fit, data, gamma=0))
        row = versus(f"one-shot fit at gamma 0, {cells}", arrays, _GLM, glm, at_least=2)
        yield headline(row) if side == 3 else row
        for library in (pd, pl):
            frame = best_time(partial(_fit, library.DataFrame(data), gamma=0))
            case = f"the same from a {library.__name__} frame"
            yield versus(case, frame, _GLM, glm, at_least=2, remark="the peer is given arrays")
            yield overhead(case, frame, "arrays", arrays, at_most=1.3)
        robust = best_time(partial(_fit, data))
        for peer, job, factor in (
            ("surpyval", peers.surpyval, 30),
            ("lifelines", peers.lifelines, 100),
        ):
            theirs = peers.warm_time(peer, job(data))
            yield versus(f"robust log-logistic fit, {cells}", robust, peer, theirs, at_least=factor)
        yield alone(
            f"default fit of three families, {cells}", best_time(partial(_fit, data, family="auto"))
        )
        whole = best_time(lambda data=data: str(_fit(data, family="auto", use=_ROOM)))
        case = f"whole default summary (three families, bounds and checks), {cells}"
        yield versus(case, whole, "one lifelines fit", theirs, at_least=10)
    for name, options in (
        ("varying shape", {"shape": "varying"}),
        ("tuned gamma", {"gamma": "tuned"}),
    ):
        yield alone(f"fit with {name}, 9 cells", best_time(partial(_fit, _grid(3), **options)))


def _bounds() -> Iterator[Row]:
    data = _grid(3)
    fit, glm = _fit(data, gamma=0.3, use=_ROOM), peers.warm_time("statsmodels", peers.glm(data))
    theirs = peers.warm_time("surpyval", peers.surpyval_bound(data, _ROOM["kelvin"]), budget=1.5)
    for method in ("rao", "profile"):
        ours = best_time(partial(fit.quantile, 0.1, method=method))
        peer = "surpyval's likelihood-ratio bound"
        yield versus(f"B10 lower bound, {method}", ours, peer, theirs, at_least=20)
    ours = best_time(lambda: fit.quantile(0.1, method="bootstrap", n_resamples=10_000, rng=0))
    yield versus(
        "10,000 bootstrap fits at gamma 0.3", ours, "200 GLM fits", glm and 200 * glm, at_least=1
    )
    yield alone("mean life with its Rao bound", best_time(fit.mean))
    yield alone("Rao test", best_time(lambda: fit.rao_test({"scale:kelvin": 0.3})))
    default = _fit(data, family="auto", use=_ROOM)
    yield alone(
        "default B10 bound, over three families and duds", best_time(partial(default.quantile, 0.1))
    )
    yield alone(
        "a table of 10 such bounds",
        best_time(partial(default.quantile, np.linspace(0.05, 0.5, 10))),
    )
    yield alone("plan for a precision, 2,000 simulated tests", best_time(partial(_plan, 3)))


def _large_fits() -> Iterator[Row]:
    data, case = _distinct(10**6), "fit at gamma 0.3, a million distinct rows"
    job = partial(_fit, data, gamma=0.3)
    ours = best_time(job, budget=1.5)
    yield versus(
        case, ours, _GLM, peers.warm_time("statsmodels", peers.glm(data), budget=1.5), at_least=2
    )
    limit = best_time(lambda: _essential_work(data["time"]))
    remark = "in cache: 3 passes at gamma 0 and 3 at gamma 0.3"
    yield overhead(case, ours, "its exponentials, logarithms and products", limit, remark=remark)
    yield second_core(case, job)
    frame = best_time(partial(_fit, pd.DataFrame(data), gamma=0.3), budget=1.5)
    yield overhead("the same from a pandas frame", frame, "arrays", ours, at_most=1.3)
    yield alone("its peak memory", peak_megabytes(job), unit="MB")


def _essential_work(values: np.ndarray) -> None:
    """Do the transcendental functions and the BLAS products of a fit, and nothing else."""
    block = -values[:10_000] / 100
    design, pair = np.array([block] * 3), np.array([block] * 2)
    for robust in [False, True] * 3 * (len(values) // len(block)):
        np.log1p(np.exp(np.ones(3) @ design))
        np.exp(pair)
        if robust:
            np.expm1(pair)
        design @ block, (design * block) @ design.T


def _scaling() -> Iterator[Row]:
    def devices(rows: int) -> Any:
        return partial(_fit, {name: np.resize(v, rows) for name, v in _grid(3).items()})

    def levels(count: int) -> Any:
        lots = _distinct(20_000) | {"lot": np.arange(20_000) % count}
        return partial(lifetest.fit, lots, stress={"lot": "category"})

    def stresses(count: int) -> Any:
        columns = dict(enumerate(np.random.default_rng(2).random((count, 20_000))))
        return partial(
            lifetest.fit, _distinct(20_000) | columns, stress=dict.fromkeys(columns, "linear")
        )

    fit = _fit(_grid(3), gamma=0.3, use=_ROOM)
    axes = {
        "rows in 9 cells": (devices, 200_000),
        "distinct rows": (lambda rows: partial(_fit, _distinct(rows)), 200_000),
        "stresses": (stresses, 3),
        "category levels": (levels, 15),
        "resamples": (lambda n: partial(fit.mean, method="bootstrap", n_resamples=n), 10_000),
        "levels in a plan": (lambda count: partial(_plan, count), 10),
    }
    for axis, (build, size) in axes.items():
        usual, larger = build(size), build(10 * size)
        case, baseline = f"{10 * size:,} {axis}", f"{size:,}"
        yield overhead(case, best_time(larger), baseline, best_time(usual))
        yield overhead(case, peak_megabytes(larger), baseline, peak_megabytes(usual), unit="MB")


def _plan(levels: int) -> lifetest.Plan:
    return lifetest.plan(
        times=[8, 16, 40],
        lives=[(0.5, 32, {"kelvin": 310}), (0.5, 8, {"kelvin": 340})],
        shape=2.2,
        stress={"kelvin": "arrhenius-K"},
        levels={"kelvin": np.linspace(310, 340, levels)},
        use=_ROOM,
        precision=1.3,
        rng=0,
    )


def _commands() -> Iterator[Row]:
    libraries = ["numpy", "scipy.special", "scipy.linalg", "narwhals", "cyclopts"]
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for file, table in tables().items():
            table.write_csv(folder / file)
        for line in COMMANDS[:2]:
            yield from command_rows(line, folder, [*libraries, "polars", "chardet", "clevercsv"])
        yield from command_rows(
            COMMANDS[-1], folder, ["numpy", "scipy.linalg", "narwhals", "cyclopts"]
        )

        (folder / "devices").mkdir()
        cells = {name: np.resize(values, 10**6) for name, values in _grid(3).items()}
        part = pl.DataFrame(_simulated(cells["kelvin"], cells["time"], 1))
        for i in range(20):
            part.write_parquet(folder / "devices" / f"{i}.parquet")
        line = "lifetest devices --stress kelvin:arrhenius-K"
        process = run_command(line, folder)
    case = "`surestat lifetest` on 20 million devices in 20 Parquet files"
    yield alone(case, process.seconds)
    yield alone("its peak memory", process.megabytes, at_most=1000, unit="MB")
