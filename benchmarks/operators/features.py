"""The speed of many outputs, snapshots, dates, and the answers that follow a fit."""

import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks.harness import (
    Row,
    alone,
    best_time,
    command_rows,
    headline,
    installed,
    overhead,
    peak_megabytes,
    versus,
)
from benchmarks.operators import dynamics
from benchmarks.operators.eeg import LAGS, Eeg, simulate_eeg
from benchmarks.operators.peers import mtrf_kernels
from surestat._core.types import Floats
from surestat.operators import Convolution, learn_dynamics, learn_kernel_from_table, learn_kernels

_EEG = f"128 EEG channels of 5 minutes, {LAGS} lags"
_LIBRARIES = ["numpy", "polars", "narwhals", "cyclopts", "chardet", "clevercsv"]


def sweep() -> Iterator[Row]:
    """Measure each feature beside a peer, and at ten times the size along each axis."""
    yield from _many_outputs()
    yield from _snapshots()
    yield from _dates()


def _bands(eeg: Eeg, lags: int = LAGS) -> Floats:
    fits = learn_kernels(eeg.envelope, dict(enumerate(eeg.channels)), Convolution(lags))
    return np.array([fit.band() for fit in fits.values()])


def _against_mtrf(case: str, eeg: Eeg) -> Row:
    def error(kernels: Floats) -> str:
        return f"{np.linalg.norm(kernels - eeg.kernels) / np.linalg.norm(eeg.kernels):.2f}"

    low, high = _bands(eeg).swapaxes(0, 1)
    covered = np.mean((low <= eeg.kernels) & (eeg.kernels <= high))
    remark, theirs = f"coverage {covered:.2f}; relative error {error((low + high) / 2)}", None
    if installed("mtrf"):
        peer = mtrf_kernels(eeg.envelope, eeg.channels, LAGS)
        remark += f", theirs {error(peer())} with 6 penalties, 5 folds and no bands"
        theirs = best_time(peer, budget=1)
    ours = best_time(partial(_bands, eeg), budget=1)
    return versus(case, ours, "mtrf", theirs, at_least=2, remark=remark)


def _many_outputs() -> Iterator[Row]:
    eeg = simulate_eeg(2)
    usual = _against_mtrf(f"{_EEG}, a band for each", eeg)
    yield headline(usual)
    yield _against_mtrf("the same, noise filtered to 1-8 Hz", simulate_eeg(3, colour="band-passed"))
    yield _against_mtrf("the same, each with its own noise", simulate_eeg(4, colour="varied"))
    yield alone("their memory beyond the input", peak_megabytes(partial(_bands, eeg)), unit="MB")
    yield overhead("640 lags", best_time(partial(_bands, eeg, 640)), _EEG, usual.ours)
    small = best_time(partial(_bands, simulate_eeg(5, channels=32, trials=4)))
    for case, sizes in (("320 channels", (320, 4)), ("20 minutes", (32, 40))):
        larger = best_time(partial(_bands, simulate_eeg(5, *sizes)))
        yield overhead(case, larger, "32 channels of 2 minutes", small)


def _snapshots() -> Iterator[Row]:
    def snapshots(name: str, size: tuple[int, int, int]) -> Floats:
        clean = dynamics.simulate(dynamics.EQUATIONS[name], dynamics.KERNELS["ring"], 1, size)
        return clean + np.random.default_rng(0).normal(0, 0.01 * clean.std(), size)

    def seconds(name: str, size: tuple[int, int, int], lags: int = dynamics.LAGS) -> float:
        kind, order, dt, _ = dynamics.EQUATIONS[name]
        operator = kind(lags, 1 / dynamics.LAGS, "periodic")
        return best_time(partial(learn_dynamics, snapshots(name, size), operator, dt, order))

    size, case = (3, 51, 512), "3 trajectories of 51 snapshots and 512 points"
    for name, equation in dynamics.EQUATIONS.items():
        theirs = best_time(partial(dynamics.dartr, snapshots(name, size), equation))
        remark = "the instruments cost time, and remove the bias that noise causes"
        peer = "our DARTR on averaged snapshots"
        yield versus(f"{name}, {case}", seconds(name, size), peer, theirs, remark=remark)
    usual = seconds("waves", size)
    for axis, what in enumerate(("30 trajectories", "510 snapshots", "5,120 points")):
        a, b, c = (length * (10 if index == axis else 1) for index, length in enumerate(size))
        yield overhead(what, seconds("waves", (a, b, c)), f"waves, {case}", usual)
    yield overhead("200 lags", seconds("waves", size, 200), "20 lags", usual)
    with tempfile.TemporaryDirectory() as folder:
        np.save(Path(folder) / "field.npy", snapshots("diffusion", (1, 51, 128)))
        line = "learn-dynamics field.npy --lags 20 --dt 0.04 --boundary periodic"
        yield from command_rows(line, Path(folder), _LIBRARIES)


def _dates() -> Iterator[Row]:
    rng, points = np.random.default_rng(6), 200_000
    u = rng.normal(size=points)
    f = np.convolve(u, np.exp(-np.arange(100) / 12))[:points] + rng.normal(size=points)
    times = np.datetime64("2024-01-01", "ms") + np.arange(points) * np.timedelta64(1, "s")
    table = pl.DataFrame({"time": times, "u": u, "f": f})
    learn = partial(learn_kernel_from_table, operator=Convolution(100), inputs="u", target="f")
    usual, undated = best_time(partial(learn, table.drop("time"))), "200,000 rows without dates"
    yield overhead("with dates", best_time(partial(learn, table)), undated, usual)
    shuffled = table.sample(fraction=1, shuffle=True, seed=0)
    yield overhead("with dates, shuffled", best_time(partial(learn, shuffled)), undated, usual)
    pair = [table.drop("f"), table.drop("u")]
    yield overhead("from two tables", best_time(partial(learn, pair)), undated, usual)
    fit = learn(table)
    yield overhead("predicting them", best_time(partial(fit.predict, table)), undated, usual)
    yield overhead("printing the gain and the delay", best_time(partial(str, fit)), undated, usual)
