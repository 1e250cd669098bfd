"""The speed sweep of `surestat.operators`."""

import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl
from scipy.signal import butter, fftconvolve, sosfiltfilt

from benchmarks.harness import (
    Row,
    alone,
    best_time,
    command_rows,
    headline,
    installed,
    overhead,
    peak_megabytes,
    second_core,
    versus,
)
from benchmarks.operators.peers import mne_kernel, mtrf_kernel
from benchmarks.operators.problems import KERNELS, gaussian_inputs, with_noise
from surestat._core.types import Floats
from surestat.operators import (
    Aggregation,
    Convolution,
    Nonlocal,
    RadialConvolution,
    learn_kernel,
    learn_kernel_from_table,
    normal_equations,
)

_USUAL = "100 records of 4,096 points, 256 lags"


def sweep() -> Iterator[Row]:
    """Measure against the peers, along each axis, and through each interface."""
    u, f, kernel = _records(100, 4096, 256)

    def learn() -> object:
        return learn_kernel(u, f, Convolution(256)).band()

    usual = best_time(learn)
    yield from _against_peers(u, f, kernel, usual)
    yield alone("its memory beyond the input", peak_megabytes(learn), at_most=50, unit="MB")
    yield from _other_problems(usual)
    yield from _safeguards(usual)
    yield from _large_problem()
    yield from _other_operators(u, f)
    yield from _interfaces()


def _records(
    records: int, points: int, lags: int, shape: str = "damped wave", memory: float = 0.0
) -> tuple[Floats, Floats, Floats]:
    """Return records that start at rest, as the peers assume, with 10% noise."""
    rng = np.random.default_rng(7)
    u = gaussian_inputs(rng, (records, points), 1 / 256, decay=1)
    if shape == "decaying noise":
        kernel = rng.normal(size=lags) * np.exp(-4 * np.arange(lags) / lags)
    else:
        kernel = KERNELS[shape](np.arange(lags) / lags)
    return u, with_noise(rng, fftconvolve(u, kernel[None])[:, :points], 0.1, memory), kernel


def _against_peers(u: Floats, f: Floats, kernel: Floats, ours: float) -> Iterator[Row]:
    def error(estimate: Floats) -> str:
        return f"{np.linalg.norm(estimate - kernel) / np.linalg.norm(kernel):.2g}"

    own = error(learn_kernel(u, f, Convolution(256)).kernel)
    peers = (("mne", "MNE TimeDelayingRidge", mne_kernel, 20), ("mtrf", "mtrf", mtrf_kernel, 50))
    for package, name, peer, target in peers:
        theirs, remark = None, ""
        if installed(package):
            peer(u[:5, :64], f[:5, :64], 4)  # imports and compilation
            found: list[Floats] = []
            theirs = best_time(lambda p=peer, out=found: out.append(p(u, f, 256)))
            remark = f"9 penalties, 5 folds; relative error {own}, theirs {error(found[0])}"
        yield headline(
            versus(f"one output, {_USUAL}", ours, name, theirs, at_least=target, remark=remark)
        )


def _time(
    records: int, points: int, lags: int, shape: str = "damped wave", memory: float = 0.0
) -> float:
    u, f, _ = _records(records, points, lags, shape, memory)
    return best_time(partial(learn_kernel, u, f, Convolution(lags)))


def _other_problems(usual: float) -> Iterator[Row]:
    yield overhead("1,024 lags", _time(100, 4096, 1024), "256 lags", usual, at_most=8)
    for shape in ("sine with steps", "singular", "decaying noise"):
        times = [_time(100, 4096, lags, shape) for lags in (1024, 256)]
        remark = "rough at every lag, so no coarse basis serves" if "noise" in shape else ""
        yield overhead(
            f"1,024 lags, kernel: {shape}",
            times[0],
            "256 lags",
            times[1],
            at_most=8,
            remark=remark,
        )
    yield overhead("2,560 lags", _time(100, 4096, 2560), _USUAL, usual)
    yield overhead("1,000 records", _time(1000, 4096, 256), _USUAL, usual)
    yield overhead("records of 40,960 points", _time(100, 40_960, 256), _USUAL, usual)
    yield overhead("AR(1) noise", _time(100, 4096, 256, memory=0.9), "white noise", usual)
    u, f, _ = _records(100, 4096, 256)
    inputs = {shift: np.roll(u, shift, axis=0) for shift in range(10)}
    yield overhead(
        "10 inputs",
        best_time(partial(learn_kernel, inputs, f, Convolution(256))),
        "one input",
        usual,
    )
    yield alone("one record of 300 points, 25 lags", _time(1, 300, 25))


def _safeguards(usual: float) -> Iterator[Row]:
    """Time the usual problem when it needs each of the defaults' safeguards."""
    u, f, _ = _records(100, 4096, 256)
    rng, operator = np.random.default_rng(9), Convolution(256)
    covariates = dict(enumerate(rng.normal(size=(10, *u.shape))))
    coded, dropped = u.copy(), f.copy()
    coded[3, 1000] = dropped[5, 2000] = -9999
    low_pass = sosfiltfilt(butter(4, 0.15, output="sos"), rng.normal(size=f.shape))
    clean = fftconvolve(u, KERNELS["damped wave"](np.arange(256) / 256)[None])[:, :4096]
    jobs = {
        "no calendar, outliers or tail": partial(
            learn_kernel, u, f, operator, outliers="none", tail="none"
        ),
        "lags auto": partial(learn_kernel, u, f, Convolution("auto")),
        "64 lags, and the rest as a tail": partial(learn_kernel, u, f, Convolution(64)),
        "1 covariate": partial(learn_kernel, u, f, operator, covariates=covariates[0]),
        "10 covariates": partial(learn_kernel, u, f, operator, covariates=covariates),
        "a bad input cell and a bad output cell": partial(learn_kernel, coded, dropped, operator),
        "low-passed noise": partial(learn_kernel, u, clean + low_pass, operator),
    }
    for case, job in jobs.items():
        yield overhead(case, best_time(job), _USUAL, usual)


def _large_problem() -> Iterator[Row]:
    u, f, _ = _records(2000, 4096, 256)
    case, learn = "2,000 records of 4,096 points", partial(learn_kernel, u, f, Convolution(256))
    one = best_time(learn)

    def transforms() -> None:
        for start in range(0, len(u), 16):
            for _ in range(7):
                np.fft.rfft(u[start : start + 16])

    limit = "seven FFTs of the data (three for the sums, four for the residuals and their checks)"
    yield overhead(case, one, limit, best_time(transforms))
    yield second_core(case, learn)
    yield alone(f"{case}, memory beyond the input", peak_megabytes(learn), at_most=50, unit="MB")


def _other_operators(u: Floats, f: Floats) -> Iterator[Row]:
    def explicit(operator: Nonlocal | Aggregation) -> None:
        for record in u:
            rows = operator.features(record)[129:-129]
            rows.T @ rows

    for operator in (Nonlocal(128), Aggregation(128)):
        ours = best_time(partial(normal_equations, u, f, operator))
        case = f"sums of {type(operator).__name__}, 100 records, 128 lags"
        yield versus(case, ours, "explicit X'X by record", best_time(partial(explicit, operator)))
    images = np.random.default_rng(8).normal(size=(2, 8, 256, 256))
    for boundary in ("valid", "periodic"):
        job = partial(learn_kernel, *images, RadialConvolution(16, boundary=boundary))
        yield alone(f"8 images of 256 x 256, radius 16, {boundary}", best_time(job))


def _interfaces() -> Iterator[Row]:
    u, f, _ = _records(1, 400_000, 256)
    table, operator = pl.DataFrame({"u": u[0], "f": f[0]}), Convolution(256)
    frame = best_time(partial(learn_kernel_from_table, table, operator, inputs="u", target="f"))
    array = best_time(partial(learn_kernel, u, f, operator))
    yield overhead("a frame of 400,000 rows", frame, "arrays", array, at_most=1.3)
    with tempfile.TemporaryDirectory() as folder:
        table.head(300).write_csv(Path(folder) / "small.csv")
        line = "learn-kernel small.csv --input u --target f --lags 25"
        libraries = ["numpy", "polars", "narwhals", "cyclopts", "chardet", "clevercsv"]
        yield from command_rows(line, Path(folder), libraries)
