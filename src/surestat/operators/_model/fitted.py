"""The plain numbers that a fit hands to its reports."""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import NamedTuple

from surestat._core.types import Floats
from surestat.operators._design.operator import Operator
from surestat.operators._design.sums import Equations
from surestat.operators._estimators.estimate import Estimate
from surestat.operators._input.records import Stack
from surestat.operators._model.cells import BadCell
from surestat.operators._model.predictor import Predictor
from surestat.operators._noise.autoregression import Noise


class Term(NamedTuple):
    """The coefficient of a covariate."""

    name: Hashable
    value: float
    stderr: float


@dataclass(frozen=True, eq=False)
class FittedKernel:
    """A fitted model.

    Attributes
    ----------
    operator, lags
        The operator and the lags to report: those that were asked for, or chosen.
    all_lags
        The lags that were fitted. They start with `lags`, and any others are the kernel's tail.
    input_lags
        The part of `all_lags` that each input has. Elsewhere its kernel is exactly zero.
    estimate
        The kernel and its spread on `all_lags`, with the inputs end to end.
    raw, whitened
        The normal equations for that kernel: as observed, and as the estimator saw them.
    residual_sd, r_squared
        The size of the residuals of the whole model, and the share of the output that it explains.
    terms, calendar
        The covariates' coefficients, and the names of the calendar terms that were brought in.
    proven
        Whether the fit is the estimator of the paper's theorem.
    doubts
        A sentence for each premise that the data break. Any of them withdraws the guarantee.
    """

    operator: Operator
    lags: range
    all_lags: range
    input_lags: tuple[range, ...]
    inputs: tuple[Hashable, ...]
    output: Hashable
    step: str | None
    method: str
    estimate: Estimate
    intercept: float
    noise: Noise
    raw: Equations
    whitened: Equations
    residual_sd: float
    r_squared: float
    rows: int
    records: int
    predictor: Predictor
    terms: tuple[Term, ...] = ()
    calendar: tuple[str, ...] = ()
    left_out: tuple[BadCell, ...] = ()
    proven: bool = False
    doubts: tuple[str, ...] = ()

    def predict(self, stacks: list[Stack]) -> list[Floats]:
        """Return the fitted output for each stack; NaN where the stencil is not observed."""
        return self.predictor(stacks)
