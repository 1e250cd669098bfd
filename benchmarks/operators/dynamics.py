"""Kernels learned from snapshots: ``python -m benchmarks.operators.dynamics``.

It rewrites the measured section of docs/operators/dynamics.md.
"""

import warnings
from collections.abc import Callable, Iterator
from itertools import accumulate, product
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from scipy.integrate import solve_ivp

from benchmarks.pages import DOCS, markdown_table, write_section
from surestat import SurestatWarning
from surestat._core.types import Floats
from surestat.operators import Aggregation, KernelFit, Nonlocal, learn_dynamics, learn_kernel

LAGS = 20
_NOISES, _FINER = (0, 0.001, 0.01, 0.05), 4
KERNELS: dict[str, Callable[[Floats], Floats]] = {
    "Gaussian": lambda s: np.exp(-((s / 0.35) ** 2)),
    "ring": lambda s: np.exp(-(((s - 0.5) / 0.2) ** 2)),
    "exponential": lambda s: np.exp(-4 * s) - np.exp(-4),
    "parabola": lambda s: np.maximum(1 - (s / 0.75) ** 2, 0),
    "wavy": lambda s: (1 - s) * (1.2 + np.cos(4 * np.pi * s)),
}


class Equation(NamedTuple):
    """An operator, the order in time, the time between snapshots, and the kernel's sign."""

    operator: type[Nonlocal | Aggregation]
    order: int
    dt: float
    sign: int = 1


EQUATIONS = {
    "diffusion": Equation(Nonlocal, 1, 0.04),
    "waves": Equation(Nonlocal, 2, 0.2),
    "aggregation": Equation(Aggregation, 1, 0.005, -1),
}


def simulate(
    equation: Equation,
    shape: Callable[[Floats], Floats],
    seed: int,
    size: tuple[int, int, int] = (3, 51, 128),
    finer: int = 1,
    stepped: bool = False,
) -> Floats:
    """Return periodic (trajectories, times, points), solved on a grid that is `finer` still.

    If `stepped`, each snapshot is one Euler or leapfrog step from the last.
    """
    rng, lags, points = np.random.default_rng(seed), LAGS * finer, size[2] * finer
    waves, steps = np.arange(1, size[2] // 6), np.arange(1, lags + 1)
    spectrum = np.zeros((size[0], points // 2 + 1), complex)
    spectrum[:, waves] = rng.normal(size=(size[0], len(waves), 2)) @ [1, 1j] / waves
    start = np.fft.irfft(spectrum)
    start = 1.1 + start / np.abs(start).max()
    weights, times = equation.sign * shape(steps / lags) / lags, equation.dt * np.arange(size[1])
    angles = 2 * np.pi * np.outer(np.fft.rfftfreq(points), steps)
    if equation.operator is Nonlocal:
        rates, t = (2 - 2 * np.cos(angles)) @ weights, times[:, None]
        if stepped and equation.order == 1:
            rates = -np.log1p(-rates * equation.dt) / equation.dt
        elif stepped:
            rates = (np.arccos(1 - rates * equation.dt**2 / 2) / equation.dt) ** 2
        growth = np.exp(-rates * t) if equation.order == 1 else np.cos(np.sqrt(rates) * t)
        return np.fft.irfft(np.fft.rfft(start)[:, None] * growth)[..., ::finer]
    symbol = -2j * np.sin(angles) @ weights

    def slope(values: Floats) -> Floats:
        return (np.roll(values, -1, axis=1) - np.roll(values, 1, axis=1)) * lags / 2

    def rate(_: float, flat: Floats) -> Floats:
        u = flat.reshape(start.shape)
        velocity = np.fft.irfft(np.fft.rfft(u) * symbol)
        return (slope(velocity) * u + velocity * slope(u)).ravel()

    if stepped:
        path = accumulate(
            times[1:], lambda u, t: u + equation.dt * rate(t, u), initial=start.ravel()
        )
        return np.reshape([*path], (-1, *start.shape)).swapaxes(0, 1)[..., ::finer]
    solved = solve_ivp(rate, times[[0, -1]], start.ravel(), "DOP853", times, rtol=1e-9, atol=1e-11)
    return solved.y.reshape(*start.shape, -1).swapaxes(1, 2)[..., ::finer]


def dartr(snapshots: Floats, equation: Equation) -> KernelFit:
    """Fit DARTR to the differences, with u averaged over their stencil by equal weights."""
    order, count = equation.order, snapshots.shape[1] - equation.order
    u = np.mean([snapshots[:, shift : shift + count] for shift in range(order + 1)], axis=0)
    f = np.diff(snapshots, order, axis=1) / equation.dt**order
    records = (values.reshape(-1, values.shape[2]) for values in (u, f))
    operator = equation.operator(LAGS, 1 / LAGS, "periodic")
    return learn_kernel(*records, operator, method="dartr", intercept=False)


def main() -> None:
    """Run the simulations, and write their tables."""
    warnings.simplefilter("ignore", SurestatWarning)
    parts = [
        _table(1, range(4)),
        f"The same, with the equations solved on a grid {_FINER} times as fine and then thinned:",
        _table(_FINER, range(2)),
        "The same, with each snapshot one Euler or leapfrog step from the last:",
        _table(1, range(2), stepped=True),
    ]
    write_section(DOCS / "operators" / "dynamics.md", "accuracy", "\n\n".join(parts))
    print(*parts, sep="\n\n")


def _table(finer: int, seeds: range, stepped: bool = False) -> str:
    errors = pl.col("ours", "dartr")
    summary = (
        pl.DataFrame(_trials(finer, seeds, stepped))
        .group_by("equation", "noise", maintain_order=True)
        .agg(errors.median(), errors.max().name.suffix("_worst"), pl.col("covered").mean())
    )
    rows = [
        [
            row["equation"],
            f"{100 * row['noise']:g}%",
            *(f"{row[key]:.3f} ({row[f'{key}_worst']:.3f})" for key in ("ours", "dartr")),
            f"{row['covered']:.2f}",
        ]
        for row in summary.iter_rows(named=True)
    ]
    header = ["equation", "noise", "error, median (worst)", "DARTR", "coverage of the 95% band"]
    return markdown_table(header, rows)


def _trials(finer: int, seeds: range, stepped: bool) -> Iterator[dict[str, Any]]:
    settings = product(EQUATIONS.items(), KERNELS.values(), seeds)
    for seed, ((name, equation), shape, _) in enumerate(settings):
        clean = simulate(equation, shape, seed, finer=finer, stepped=stepped)
        rng = np.random.default_rng([seed, 1])
        kernel = equation.sign * shape(np.arange(1, LAGS + 1) / LAGS)
        for noise in _NOISES:
            snapshots = clean + noise * clean.std() * rng.normal(size=clean.shape)
            operator = equation.operator(LAGS, 1 / LAGS, "periodic")
            fit = learn_dynamics(snapshots, operator, equation.dt, equation.order)
            (low, high), peer = fit.band(), dartr(snapshots, equation)
            # The peer's measure rho weighs both errors, so that they are on one scale.
            norm = peer.identifiability.spectrum.norm
            yield {
                "equation": name,
                "noise": float(noise),
                "ours": norm(fit.kernel - kernel) / norm(kernel),
                "dartr": peer.relative_error(kernel),
                "covered": np.mean((low <= kernel) & (kernel <= high)),
            }


if __name__ == "__main__":
    main()
