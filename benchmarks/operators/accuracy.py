"""Error and coverage on twelve kernels: ``python -m benchmarks.operators.accuracy``.

It rewrites the measured section of docs/operators/mathematics.md.
"""

import warnings
from collections.abc import Iterator
from itertools import product
from typing import Any

import numpy as np
import polars as pl

from benchmarks.operators.problems import KERNELS, gaussian_inputs, response, with_noise
from benchmarks.pages import DOCS, markdown_table, write_section
from surestat import SurestatWarning
from surestat._core.types import Floats
from surestat.operators import Aggregation, Convolution, KernelFit, Nonlocal, learn_kernel

_LAGS, _RECORDS, _ROWS, _REPEATS, _FINER = 64, 20, 256, 3, 8
_OTHERS = ("dartr", "cutoff", "tlse", "ridge")
_SETTING = ["kernel", "operator", "inputs", "noise"]
_KINDS = {
    "convolution": (Convolution, 63),
    "nonlocal": (Nonlocal, 128),
    "aggregation": (Aggregation, 130),
}
_DECAYS = {"rough": 1, "smooth": 3}


def main() -> None:
    """Run the simulations, and write their tables."""
    warnings.simplefilter("ignore", SurestatWarning)
    rng = np.random.default_rng(2024)
    trials = pl.DataFrame(_trials(rng))
    parts = [_errors(trials), _losses(trials), _coverage(trials), _finer_grid(rng)]
    write_section(DOCS / "operators" / "mathematics.md", "accuracy", "\n\n".join(parts))
    print(*parts, sep="\n\n")


def _trials(rng: np.random.Generator) -> Iterator[dict[str, Any]]:
    for name, kind, inputs, _ in product(KERNELS, _KINDS, _DECAYS, range(_REPEATS)):
        make, margin = _KINDS[kind]
        operator = make(_LAGS, 1 / _LAGS)
        kernel = KERNELS[name](np.array(operator.lags) / _LAGS)
        u = gaussian_inputs(rng, (_RECORDS, _ROWS + margin), operator.dx, _DECAYS[inputs])
        clean = response(u, operator, kernel)
        for noise in (0.01, 0.1, 1.0):
            f = with_noise(rng, clean, noise)
            fits = {m: learn_kernel(u, f, operator, method=m) for m in ("evidence", *_OTHERS)}
            correlated = learn_kernel(u, with_noise(rng, clean, noise, 0.9), operator)
            short = learn_kernel(u[0], f[0], operator)
            yield (
                dict(zip(_SETTING, (name, kind, inputs, noise), strict=True))
                | {method: fit.relative_error(kernel) for method, fit in fits.items()}
                | _covered("white", fits["evidence"], kernel)
                | _covered("AR(1)", correlated, kernel)
                | _covered("white, one record", short, kernel)
            )


def _covered(noise: str, fit: KernelFit, kernel: Floats) -> dict[str, float]:
    bands = {
        "band": (fit.band(), kernel),
        "resolved band": (fit.resolved_band(), fit.resolve(kernel)),
    }
    return {
        f"{name}, {noise}": float(np.mean((low <= truth) & (truth <= high)))
        for name, ((low, high), truth) in bands.items()
    }


def _by_setting(trials: pl.DataFrame) -> pl.DataFrame:
    return trials.group_by(_SETTING, maintain_order=True).agg(
        pl.col("evidence", *_OTHERS).pow(2).mean().sqrt()
    )


def _by_kernel(table: pl.DataFrame, mean: pl.Expr) -> list[tuple[Any, ...]]:
    both = pl.concat([table, table.with_columns(kernel=pl.lit("**all twelve**"))])
    return both.group_by("kernel", maintain_order=True).agg(mean).rows()


def _errors(trials: pl.DataFrame) -> str:
    means = _by_kernel(_by_setting(trials), pl.col("evidence", *_OTHERS).log().mean().exp())
    rows = [[name, *(f"{error:.3f}" for error in errors)] for name, *errors in means]
    rows.append(["times the default", *(f"{error / means[-1][1]:.1f}" for error in means[-1][1:])])
    return "### Relative error\n\n" + markdown_table(["kernel", "default", *_OTHERS], rows)


def _losses(trials: pl.DataFrame) -> str:
    settings = _by_setting(trials)
    counts = ", ".join(f"{m} in {(settings[m] < settings['evidence']).sum()}" for m in _OTHERS)
    ratio = pl.col("evidence") / pl.min_horizontal(_OTHERS)
    lost = (
        settings.with_columns(ratio=ratio)
        .filter(pl.col("ratio") > 1)
        .sort("ratio", descending=True)
    )
    rows = [
        [*(str(row[key]) for key in _SETTING), min(_OTHERS, key=row.get), f"{row['ratio']:.2f}"]
        for row in lost.filter(pl.col("ratio") > 1.2).iter_rows(named=True)
    ]
    return (
        f"### Where the default loses\n\nOf the {len(settings)} settings, another method has the "
        f"lower error in {len(lost)}: {counts}. These are the losses by more than 20%.\n\n"
        + markdown_table([*_SETTING, "best method", "error, default / best"], rows)
    )


def _coverage(trials: pl.DataFrame) -> str:
    names = [name for name in trials.columns if "band" in name]
    *kernels, overall = _by_kernel(trials, pl.col(names).mean())
    rows = []
    for column, name in enumerate(names, start=1):
        worst = min(kernels, key=lambda row, at=column: row[at])
        error = np.std(trials[name].to_numpy()) / np.sqrt(len(trials))
        rows.append(
            [name, f"{overall[column]:.3f}", f"{error:.3f}", f"{worst[column]:.3f} ({worst[0]})"]
        )
    header = ["band and noise", "coverage", "Monte Carlo error", "worst kernel"]
    return "### Coverage at a nominal 95%\n\n" + markdown_table(header, rows)


def _finer_grid(rng: np.random.Generator) -> str:
    rows, methods = [], ("evidence", "dartr", "ridge")
    for name, shape in KERNELS.items():
        errors = []
        for make, margin in _KINDS.values():
            fine, coarse = (make(lags, 1 / lags) for lags in (_FINER * _LAGS, _LAGS))
            u = gaussian_inputs(rng, (_RECORDS, _FINER * (_ROWS + margin)), fine.dx, decay=3)
            clean = response(u, fine, shape(np.array(fine.lags) * fine.dx))[:, ::_FINER]
            f, kernel = with_noise(rng, clean, 0.01), shape(np.array(coarse.lags) * coarse.dx)
            fits = (learn_kernel(u[:, ::_FINER], f, coarse, method=m) for m in methods)
            errors.append([fit.relative_error(kernel) for fit in fits])
        rows.append([name, *(f"{error:.3f}" for error in np.exp(np.log(errors).mean(axis=0)))])
    return (
        f"### Data from a finer grid\n\nHere the outputs are made on a grid {_FINER} times as fine "
        "and then thinned, with smooth inputs and 1% noise. The entries are geometric means over "
        "the three operators.\n\n" + markdown_table(["kernel", "default", *methods[1:]], rows)
    )


if __name__ == "__main__":
    main()
