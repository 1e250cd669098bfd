"""The model on a set of cells, in the three sets of coordinates that it needs.

*Reported* parameters are the paper's: log scale = a'x and log shape = b'x in the user's units.
*Natural* parameters are the same with log time centred and the stresses standardised; raw
1/kelvin would make the information singular to working precision. *Working* parameters write
z = exp(b1'x) (c'x + beta log t), so that a = -c / beta. With a constant shape this is a binomial
regression, and failures that fall with time show as beta <= 0, not as a drift to infinity.
"""

import copy
from dataclasses import replace
from functools import cached_property
from typing import Any, Literal

import numpy as np

from surestat._core.checks import check_choice, check_positive
from surestat._core.errors import InputError
from surestat._core.types import Floats, Mask
from surestat.lifetest._input.cells import Cells, check_cell_count
from surestat.lifetest._likelihood.binomial import Binomial
from surestat.lifetest._likelihood.families import FAMILIES
from surestat.lifetest._likelihood.predictor import Predictor

Shape = Literal["constant", "varying"] | float

MAX_STRESS_COLUMNS = 200


def check_shape(family: str, shape: Any) -> Shape:
    """Return the shape that the family and the option amount to."""
    check_choice("family", family, FAMILIES)
    if not isinstance(shape, str):
        shape = check_positive("shape", shape)
    elif shape not in ("constant", "varying"):
        raise InputError(f"shape is {shape!r}; give 'constant', 'varying' or a number such as 2.")
    if family != "exponential":
        return shape
    if shape not in ("constant", 1.0):
        raise InputError(f"shape is {shape!r}, but an exponential's is 1; use family 'weibull'.")
    return 1.0


class Model:
    """A family, a shape and the standardised design. Parameters have shape (size, batch)."""

    def __init__(self, cells: Cells, family: str, shape: Shape, workers: int | None = 1) -> None:
        self.cells, self.family_name, self.shape, self.workers = cells, family, shape, workers
        self.family = FAMILIES[family]
        self.fixed_shape = None if isinstance(shape, str) else shape
        labels = ["intercept", *(label for stress in cells.stresses for label in stress.labels)]
        _check_size(len(labels), len(cells))
        self.n_scale = len(labels)
        self.n_shape = {"constant": 1, "varying": len(labels)}.get(shape, 0)  # type: ignore[arg-type]
        self.names = [f"scale:{label}" for label in labels]
        self.names += [f"shape:{label}" for label in labels[: self.n_shape]]

        design = self._covariates(cells.settings)
        low, high = design.min(axis=1, keepdims=True), design.max(axis=1, keepdims=True)
        mean = np.add.reduce(design, axis=1, keepdims=True) / len(cells)
        # Clipping makes the centre of a constant column exact.
        self._centre, self._spread = np.minimum(np.maximum(mean, low), high), (high - low) / 2
        self._centre[0], self._spread[-1] = 0.0, 1.0
        self._spread[self._spread == 0] = 1.0
        design -= self._centre
        design /= self._spread
        self.design = design  # Rows: ones, the stress columns, log time.
        self.time_centre = float(self._centre[-1, 0])
        self.working = self.working_at(design)

    def expecting(self, tested: Floats, working: Floats) -> "Model":
        """Return the model, in the same coordinates, for the counts expected of `tested`."""
        used, other = np.flatnonzero(tested), copy.copy(self)
        counts = (tested * self.likelihood(0.0).outcomes(working).probability[..., 0])[:, used]
        other.cells = replace(self.cells, settings=self.cells.settings[:, used], counts=counts)
        other.design = self.design[:, used]
        other.working = self.working_at(other.design)
        vars(other).pop("natural", None)
        return other

    def standardise(self, settings: Floats) -> Floats:
        """Return the design of other settings, of shape (stresses + 1, points)."""
        return (self._covariates(settings) - self._centre) / self._spread

    def covariates_at(self, condition: Floats) -> Floats:
        """Return the standardised x, with its leading 1, for one value per stress."""
        return self.standardise(np.append(condition, 1.0)[:, None])[:-1, 0]

    def working_at(self, design: Floats) -> Predictor:
        """Return the predictor in working coordinates."""
        if self.fixed_shape:
            return Predictor(self.fixed_shape * design[-1, :, None], design[:-1], design[:0])
        return Predictor(np.zeros((design.shape[1], 1)), design, design[1 : self.n_shape])

    @cached_property
    def natural(self) -> Predictor:
        """The predictor in natural coordinates."""
        scaled = (self.fixed_shape or 1.0) * self.design
        return Predictor(scaled[-1, :, None], -scaled[:-1], self.design[: self.n_shape])

    def likelihood(self, gamma: float, counts: Floats | None = None) -> Binomial:
        """Return the divergence in working coordinates, by default for the observed counts."""
        counts = self.cells.counts[:, :, None] if counts is None else counts
        return Binomial(self.family, self.working, counts, gamma, self.workers)

    def rises(self, working: Floats) -> Mask:
        """Whether failures rise with time, as the model demands."""
        if self.fixed_shape:
            return np.ones(working.shape[1], dtype=bool)
        return working[self.n_scale] > 1e-8

    def to_natural(self, working: Floats) -> Floats:
        """Convert working parameters."""
        if self.fixed_shape:
            return working / -self.fixed_shape
        natural, beta = working.copy(), working[self.n_scale]
        natural[: self.n_scale] /= -beta
        natural[self.n_scale] = np.log(np.abs(beta))
        return natural

    def to_working(self, natural: Floats) -> Floats:
        """Convert natural parameters."""
        if self.fixed_shape:
            return natural * -self.fixed_shape
        working, beta = natural.copy(), np.exp(natural[self.n_scale])
        working[: self.n_scale] *= -beta
        working[self.n_scale] = beta
        return working

    def to_reported(self, natural: Floats) -> Floats:
        """Convert natural parameters."""
        reported = self.reporting.dot(natural)
        reported[0] += self.time_centre
        return reported

    def from_reported(self, reported: Floats) -> Floats:
        """Return the natural parameters."""
        return np.linalg.solve(self.reporting, reported - self.to_reported(0 * reported))

    def by_name(self, values: Floats) -> dict[str, float]:
        """Label one value per parameter."""
        return dict(zip(self.names, values.ravel().tolist(), strict=True))

    @cached_property
    def reporting(self) -> Floats:
        """The derivative of the reported parameters in the natural ones."""
        block = np.diag(1 / self._spread[:-1, 0])
        block[0] -= self._centre[:-1, 0] / self._spread[:-1, 0]
        matrix, split = np.zeros((len(self.names),) * 2), self.n_scale
        matrix[:split, :split], matrix[split:, split:] = (
            block,
            block[: self.n_shape, : self.n_shape],
        )
        return matrix

    def log_scale(self, natural: Floats, x: Floats) -> Floats:
        """Return the logarithm of the scale at covariates x, in the user's unit of time."""
        return x.T @ natural[: self.n_scale] + self.time_centre

    def shape_at(self, natural: Floats, x: Floats) -> Floats:
        """Return the shape beta at covariates x."""
        return (self.fixed_shape or 1.0) * np.exp(x[: self.n_shape].T @ natural[self.n_scale :])

    def _covariates(self, settings: Floats) -> Floats:
        encoded = (s.encode(v) for s, v in zip(self.cells.stresses, settings, strict=False))
        return np.concatenate([np.ones((1, settings.shape[1])), *encoded, np.log(settings[-1:])])


def _check_size(columns: int, cells: int) -> None:
    if columns - 1 > MAX_STRESS_COLUMNS:
        raise InputError(
            f"The stresses make {columns - 1:,} columns, and the limit is {MAX_STRESS_COLUMNS}. "
            "Merge rare levels of a category, or give a numeric stress a law other than 'category'."
        )
    check_cell_count(cells, columns)
