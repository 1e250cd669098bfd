"""The pairs of distributions that the paper tests."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Literal

import numpy as np

from surestat._core.types import Floats, Integers
from surestat.studies.twosample._images import load_images

Draw = Callable[[int, np.random.Generator], tuple[Floats, Floats]]

_COLUMNS = (1, 10, 20, 50, 100)
_SHIFTS = (0.05, 0.1, 0.3, 0.5, 0.7, 1.0)
_SCALES = tuple(10 ** np.linspace(0.005, 0.505, 6))
_DROPPED_DIGITS = ((0, 2, 4, 6, 8), (2, 4, 6, 8), (4, 6, 8), (6, 8), (8,))


@dataclass(frozen=True)
class Alternative:
    """A way to draw two samples of a given size, and the kernel to test them with."""

    name: str
    draw: Draw
    kernel: Literal["gaussian", "laplace"] = "gaussian"


@dataclass(frozen=True)
class Family:
    """One kind of difference: over all its published settings, and at one of middling power."""

    title: str
    description: str
    rows: int
    alternatives: Sequence[Alternative]


def mean_shift() -> Family:
    """Move standard normal columns, all by the same amount."""

    def draw(
        columns: int, shift: float, rows: int, rng: np.random.Generator
    ) -> tuple[Floats, Floats]:
        return rng.normal(size=(rows, columns)), rng.normal(shift, size=(rows, columns))

    description = "Every standard normal column of y moves by 0.05 to 1."
    return _family("Gaussian mean shift", description, 200, draw, _SHIFTS, hard=(20, 0.1))


def scale_shift() -> Family:
    """Stretch standard normal columns, all by the same factor."""

    def draw(
        columns: int, scale: float, rows: int, rng: np.random.Generator
    ) -> tuple[Floats, Floats]:
        return rng.normal(size=(rows, columns)), rng.normal(0, scale, (rows, columns))

    description = "Every standard normal column of y is multiplied by 1.01 to 3.2."
    return _family("Gaussian scale shift", description, 200, draw, _SCALES, hard=(10, 1.12))


def cauchy_shift() -> Family:
    """Move independent Cauchy columns, all by the same amount."""

    def draw(
        columns: int, shift: float, rows: int, rng: np.random.Generator
    ) -> tuple[Floats, Floats]:
        return rng.standard_cauchy((rows, columns)), rng.standard_cauchy((rows, columns)) + shift

    description = "Every standard Cauchy column of y moves by 0.05 to 1."
    return _family("Cauchy median shift", description, 500, draw, _SHIFTS, hard=(10, 0.3))


def handwritten_digits(mnist: Path | None) -> Family:
    """Set all ten digits against a sample that lacks some."""
    pixels, digits = load_images(mnist)
    source = "scikit-learn's 8 by 8 digits" if mnist is None else "MNIST, averaged down to 7 by 7"
    description = (
        f"Images are drawn with replacement from {source}, and y lacks one to five even digits; "
        "the whole grid mixes these five cases."
    )
    draw = partial(_draw_images, pixels, digits)
    alternatives = [
        Alternative("whole grid, Gaussian kernel", partial(draw, _DROPPED_DIGITS)),
        Alternative("whole grid, Laplace kernel", partial(draw, _DROPPED_DIGITS), "laplace"),
        Alternative("no eights", partial(draw, _DROPPED_DIGITS[-1:])),
    ]
    return Family("Handwritten digits", description, 500, alternatives)


def _family(
    title: str,
    description: str,
    rows: int,
    draw: Callable[[int, float, int, np.random.Generator], tuple[Floats, Floats]],
    changes: Sequence[float],
    hard: tuple[int, float],
) -> Family:
    def draw_any(rows: int, rng: np.random.Generator) -> tuple[Floats, Floats]:
        return draw(rng.choice(_COLUMNS), rng.choice(changes), rows, rng)

    alternatives = [
        Alternative("whole grid", draw_any),
        Alternative("{} columns, by {:.3g}".format(*hard), partial(draw, *hard)),
    ]
    grid = "The whole grid mixes six such changes with 1, 10, 20, 50 and 100 columns."
    return Family(title, f"{description} {grid}", rows, alternatives)


def _draw_images(
    pixels: Floats,
    digits: Integers,
    choices: Sequence[Sequence[int]],
    rows: int,
    rng: np.random.Generator,
) -> tuple[Floats, Floats]:
    kept = np.flatnonzero(~np.isin(digits, choices[int(rng.integers(len(choices)))]))
    return rng.choice(pixels, rows), pixels[rng.choice(kept, rows)]
