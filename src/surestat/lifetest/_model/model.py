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
from typing import Any, Literal, cast

import numpy as np

from surestat._core.checks import check_choice, check_positive
from surestat._core.errors import InputError
from surestat._core.types import Floats, Mask
from surestat.lifetest._input.cells import Cells, check_cell_count
from surestat.lifetest._likelihood.base import Likelihood
from surestat.lifetest._likelihood.binomial import Binomial
from surestat.lifetest._likelihood.families import FAMILIES, Distribution, Family
from surestat.lifetest._likelihood.lots import Grouping, RandomLots
from surestat.lifetest._likelihood.mixtures import OverLots, WithDuds
from surestat.lifetest._likelihood.predictor import Predictor
from surestat.lifetest._model.points import layout

Shape = Literal["constant", "varying"] | float

MAX_STRESS_COLUMNS = 200
# The memory that lots take, counted in columns of the design.
_WIDTH_OF_LOTS = 150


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
    """A family, a shape and the standardised design. Parameters have shape (size, batch).

    Attributes
    ----------
    design : (stress columns + 2, cells)
        Ones, the stress columns, and log time less the known effects of stresses.
    duds, lot_sd
        The share of duds, and the standard deviation of a lot's shift of z. A model holds them
        fixed; they are estimated by comparing models.
    family, marginal
        The distribution of z within a lot, and for a device from a random lot.
    """

    def __init__(self, cells: Cells, family: str, shape: Shape, workers: int | None = 1) -> None:
        self.cells, self.family_name, self.shape, self.workers = cells, family, shape, workers
        self.family: Family = FAMILIES[family]
        self.marginal: Distribution = self.family
        self.duds = self.lot_sd = 0.0
        self.fixed_shape = None if isinstance(shape, str) else shape
        labels = ["intercept", *(label for stress in cells.stresses for label in stress.labels)]
        _check_size(len(labels), cells)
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
        self.time_centre = float(self._centre[-1, 0])
        self._grouping = None if cells.lot is None else Grouping.of(cells.lot)
        self._lay_out(design)

    def varied(
        self, *, family: str | None = None, duds: float | None = None, lot_sd: float | None = None
    ) -> "Model":
        """Return the model in the same coordinates, with another distribution of z."""
        other = copy.copy(self)
        other.family_name = family or self.family_name
        other.duds = self.duds if duds is None else duds
        other.lot_sd = self.lot_sd if lot_sd is None else lot_sd
        wear_out = FAMILIES[other.family_name]
        other.family = WithDuds(wear_out, other.duds) if other.duds else wear_out
        other.marginal = OverLots(other.family, other.lot_sd) if other.lot_sd else other.family
        return other

    def expecting(self, tested: Floats, working: Floats) -> "Model":
        """Return the model, in the same coordinates, for the counts expected of `tested`."""
        used, other = np.flatnonzero(tested), copy.copy(self)
        counts = (tested * self.binomial(0.0).outcomes(working).probability[..., 0])[:, used]
        other.cells = replace(self.cells, settings=self.cells.settings[:, used], counts=counts)
        other._lay_out(self.design[:, used])
        vars(other).pop("natural", None)
        return other

    def covariates_at(self, condition: Floats) -> Floats:
        """Return the design at time 1, for values of shape (stresses,) or (stresses, points)."""
        columns = condition[:, None] if condition.ndim == 1 else condition
        settings = np.concatenate([columns, np.ones((1, columns.shape[1]))])
        x = (self._covariates(settings) - self._centre) / self._spread
        return x[:, 0] if condition.ndim == 1 else x

    def centred_at(self, origin: Floats) -> Predictor:
        """Return the working predictor for a design whose columns are measured from `origin`."""
        # Only the points that are a z move, and not the derivatives in time.
        points = self._points - origin * self._points[0]
        points[0] = self._points[0]
        return self.working_at(points, self._shape_rows - origin[: self.n_shape])

    def working_at(self, points: Floats, shape_rows: Floats) -> Predictor:
        """Return the predictor in working coordinates."""
        if self.fixed_shape:
            return Predictor(self.fixed_shape * points[-1, :, None], points[:-1], shape_rows)
        return Predictor(np.zeros((points.shape[1], 1)), points, shape_rows[1:])

    @cached_property
    def natural(self) -> Predictor:
        """The predictor in natural coordinates."""
        scaled = (self.fixed_shape or 1.0) * self._points
        return Predictor(scaled[-1, :, None], -scaled[:-1], self._shape_rows)

    def likelihood(self, gamma: float, counts: Floats | None = None) -> Likelihood:
        """Return the loss in working coordinates, by default for the observed counts."""
        counts = self.cells.counts[:, :, None] if counts is None else counts
        parts = (self.family, self.working, counts, gamma, self.workers)
        within = self._kind(*parts, self._flags)
        if not (self.lot_sd and self._grouping):
            return within
        shifted = self._points[0, :, None]
        return RandomLots(
            *parts, within=within, grouping=self._grouping, shifted=shifted, sd=self.lot_sd
        )

    def binomial(self, gamma: float, counts: Floats | None = None) -> Binomial:
        """Return the `likelihood` of cells that are known to be binomial."""
        return cast(Binomial, self.likelihood(gamma, counts))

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
        return x[:-1].T @ natural[: self.n_scale] - x[-1, ..., None]

    def shape_at(self, natural: Floats, x: Floats) -> Floats:
        """Return the shape beta at covariates x."""
        return (self.fixed_shape or 1.0) * np.exp(x[: self.n_shape].T @ natural[self.n_scale :])

    def _covariates(self, settings: Floats) -> Floats:
        rows: list[Floats] = [np.ones((1, settings.shape[1]))]
        log_time = np.log(settings[-1:])
        for stress, values in zip(self.cells.stresses, settings, strict=False):
            if stress.slope is None:
                rows.append(stress.encode(values))
            else:
                log_time -= stress.known_effect(values)
        return np.concatenate([*rows, log_time])

    def _lay_out(self, design: Floats) -> None:
        """Choose the kind of likelihood, and list the points at which it needs z."""
        self.design = design
        self._kind, self._flags, points = layout(self.cells, design)
        self._points, self._shape_rows = points[0], design[: self.n_shape]
        if len(points) > 1:
            self._points = np.concatenate(points, axis=1)
            self._shape_rows = np.concatenate([self._shape_rows] * len(points), axis=1)
        self.working = self.working_at(self._points, self._shape_rows)


def _check_size(columns: int, cells: Cells) -> None:
    if columns - 1 > MAX_STRESS_COLUMNS:
        raise InputError(
            f"The stresses make {columns - 1:,} columns, and the limit is {MAX_STRESS_COLUMNS}. "
            "Merge rare levels of a category, or give a numeric stress a law other than 'category'."
        )
    # A cell has up to three points, and with lots each is held at every node of the quadrature.
    width = columns if cells.one_shot else 3 * columns
    check_cell_count(len(cells), width + _WIDTH_OF_LOTS * (cells.lot is not None))
