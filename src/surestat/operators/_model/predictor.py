"""A fitted equation, applied to records."""

from dataclasses import dataclass

import numpy as np

from surestat._core.execution.threads import blocks
from surestat._core.types import Floats
from surestat.operators._design.calendar_terms import Calendar
from surestat.operators._design.operator import Operator
from surestat.operators._design.passes import apply_kernel
from surestat.operators._design.residuals import Coefficients
from surestat.operators._input.records import Stack
from surestat.operators._model.cells import signals_of, with_signals

_TIMES_AT_ONCE = 2**15


@dataclass(frozen=True, eq=False)
class Predictor:
    """The operator on all the fitted lags, the coefficients, and the calendar if it is in use.

    `usual_calendar` is the mean of the calendar's part, which stands in where there are no times.
    `faults` pairs the number of an input or covariate with a value that was found to be a fault.
    """

    operator: Operator
    weights: Coefficients
    covariates: int
    calendar: Calendar | None = None
    usual_calendar: float = 0.0
    faults: tuple[tuple[int, float], ...] = ()

    def __call__(self, stacks: list[Stack]) -> list[Floats]:
        """Return the fitted output for each stack; NaN where a row lacks what it needs."""
        if self.faults:
            stacks = list(map(self._mended, stacks))
        responses = apply_kernel(self.operator, self.weights.kernel, stacks)
        for response, stack in zip(responses, stacks, strict=True):
            response += self.weights.intercept + self._calendar_part(stack.times)
            slopes = self.weights.unlagged[: self.covariates]
            for slope, values in zip(slopes, stack.covariates, strict=True):
                response += slope * values
        return responses

    def _mended(self, stack: Stack) -> Stack:
        """Interpolate across the values that are known to be faults, wherever they recur."""
        signals = signals_of(stack)
        for signal in {signal for signal, _ in self.faults}:
            bad = np.isin(signals[signal], [value for own, value in self.faults if own == signal])
            signals[signal] = values = signals[signal].astype(float)
            values[bad] = np.nan
            for record in np.flatnonzero(bad.any(axis=1)):
                if len(good := np.flatnonzero(~np.isnan(values[record]))):
                    wanted = np.flatnonzero(bad[record])
                    values[record, wanted] = np.interp(wanted, good, values[record, good])
        return with_signals(stack, signals)

    def _calendar_part(self, times: Floats | None) -> Floats | float:
        if self.calendar is None or times is None:
            return self.usual_calendar
        flat, weights = times.ravel(), self.weights.unlagged[self.covariates :]
        parts = [
            weights @ self.calendar.columns(flat[p]) for p in blocks(len(flat), _TIMES_AT_ONCE)
        ]
        return np.concatenate(parts).reshape(times.shape)
