"""One more pass over the records: for the cost of gaps, the held-out error, and a part to plot."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from surestat._core.types import Floats
from surestat.operators._input.hold_out import Cut
from surestat.operators._input.outputs import Outputs, select_output
from surestat.operators._input.records import Records, Stack
from surestat.operators._input.times import Clock
from surestat.operators._model.fitted import FittedKernel

# More points than this cannot be told apart in a plot, and the result should stay small.
_PLOTTED_POINTS = 2**14


@dataclass(frozen=True)
class HoldOut:
    """The error on outputs that the fit has not seen.

    Attributes
    ----------
    rows
        How many held-out outputs could be predicted.
    rmse, baseline_rmse
        The root mean squared error of the predictions, and of the mean of the fitted outputs.
    """

    rows: int
    rmse: float
    baseline_rmse: float


class Trace(NamedTuple):
    """Observed and fitted values along an axis. Those from position `held_out` on were held out."""

    name: Hashable
    axis: Hashable
    dated: bool
    times: Floats
    observed: Floats
    fitted: Floats
    held_out: int


class Excerpt(NamedTuple):
    """The end of one record, the position at which it starts, and its number of outputs."""

    stack: Stack
    start: int
    outputs: int
    held_out: int

    @classmethod
    def of(cls, stack: Stack, cut: Cut | None = None) -> "Excerpt":
        """Return the end of the first record, as views."""
        first = stack.part(np.s_[:1])
        seen = np.flatnonzero(~np.isnan(first.output[0]))
        if first.output.ndim > 2 or not len(seen):
            return cls(first, 0, len(seen), first.output.size)
        start = max(seen[-1] + 1 - _PLOTTED_POINTS, 0)
        points = np.s_[start : start + _PLOTTED_POINTS]
        fitted = first.output.size if cut is None else np.count_nonzero(~cut.held_out(first))
        return cls(first.part(np.s_[:], points), start, len(seen), int(max(fitted - start, 0)))

    def copy(self) -> "Excerpt":
        """Return an excerpt that does not keep the user's arrays alive."""
        inputs, output, covariates, times, labels = self.stack
        inputs, covariates = (tuple(map(np.array, own)) for own in (inputs, covariates))
        times = None if times is None else np.array(times)
        return self._replace(stack=Stack(inputs, np.array(output), covariates, times, labels))

    def trace(self, fitted: FittedKernel, clock: Clock | None) -> Trace:
        """Return the values to plot: for an image, those of its middle row."""
        observed = _without_bad_cells(fitted, self.stack, self.start)[0]
        predicted = fitted.predict([self.stack])[0][0]
        if observed.ndim > 1:
            observed, predicted = (image[len(image) // 2] for image in (observed, predicted))
        if self.start:
            predicted[: len(fitted.all_lags)] = np.nan  # the excerpt lacks their inputs
        times = self.start + np.arange(len(observed), dtype=float)
        times = times if self.stack.times is None else self.stack.times[0]
        seen = np.flatnonzero(~np.isnan(observed))
        part = np.s_[seen[0] : seen[-1] + 1] if len(seen) else np.s_[0:]
        axis, dated = (clock.name, clock.dated) if clock else ("point", False)
        lines = (times[part], observed[part], predicted[part])
        return Trace(fitted.output, axis, dated, *lines, max(self.held_out - part.start, 0))


@dataclass(frozen=True, eq=False)
class Diagnostics:
    """Sums over pieces of the records.

    `missing` counts the gaps inside the inputs and covariates, and `rows_lost` the outputs that
    they cost. `errors` holds the count and sum of the fitted outputs, then the count, sum, sum of
    squares and squared error of the held-out ones.
    """

    excerpt: Excerpt | None
    missing: int = 0
    rows_lost: int = 0
    errors: Floats | None = None

    def __add__(self, other: "Diagnostics") -> "Diagnostics":
        excerpts = [own.excerpt for own in (self, other) if own.excerpt is not None]
        return Diagnostics(
            max(excerpts, key=lambda excerpt: excerpt.outputs, default=None),
            self.missing + other.missing,
            self.rows_lost + other.rows_lost,
            None if self.errors is None or other.errors is None else self.errors + other.errors,
        )

    def hold_out(self) -> HoldOut | None:
        """Return the error on the held-out outputs, if there was a cut."""
        if self.errors is None:
            return None
        fitted, fitted_sum, rows, total, squares, error = self.errors
        if not rows:
            return HoldOut(0, np.nan, np.nan)
        mean = fitted_sum / fitted
        baseline = max(squares / rows - 2 * mean * total / rows + mean**2, 0.0)
        return HoldOut(int(rows), float(np.sqrt(error / rows)), float(np.sqrt(baseline)))


def diagnose(fitted: FittedKernel, records: Records, cut: Cut | None) -> Diagnostics:
    """Return the diagnostics of all records, the part after `cut` included."""
    return records.pieces.sum(partial(_diagnose, fitted, cut))


def diagnose_together(fits: Mapping[int, FittedKernel], outputs: Outputs) -> dict[int, Diagnostics]:
    """Return the diagnostics of outputs that have the same rows, from one pass."""
    if not fits:
        return {}
    first, count = next(iter(fits)), len(outputs.names)
    shared = outputs.records.pieces.sum(partial(_diagnose_shared, fits[first], count, first))
    assert shared.excerpt is not None
    excerpt, found = shared.excerpt, {}
    for index in fits:
        (stack,) = select_output(count, index, [excerpt.stack])
        found[index] = replace(shared, excerpt=excerpt._replace(stack=stack))
    return found


def _diagnose_shared(
    fitted: FittedKernel, count: int, index: int, stacks: list[Stack]
) -> Diagnostics:
    gaps = cost_of_gaps(fitted, select_output(count, index, stacks))
    return Diagnostics(_longest_excerpt(stacks, None), *gaps)


def _longest_excerpt(stacks: list[Stack], cut: Cut | None) -> Excerpt | None:
    longest = max(stacks, key=lambda stack: np.isfinite(stack.output[0]).sum(), default=None)
    return None if longest is None else Excerpt.of(longest, cut).copy()


def _diagnose(fitted: FittedKernel, cut: Cut | None, stacks: list[Stack]) -> Diagnostics:
    excerpt = _longest_excerpt(stacks, cut)
    if cut is None:
        return Diagnostics(excerpt, *cost_of_gaps(fitted, stacks))
    gaps = cost_of_gaps(fitted, cut.fitted_part(stacks))
    return Diagnostics(excerpt, *gaps, _errors(fitted, cut, stacks))


def cost_of_gaps(fitted: FittedKernel, stacks: list[Stack]) -> tuple[int, int]:
    """Return the gaps inside the signals, and how many more outputs could be used without them."""
    missing, before, after = 0, [], []
    for stack in stacks:
        filled, counts = zip(*map(_without_gaps, (*stack.inputs, *stack.covariates)), strict=True)
        if any(counts):
            missing += sum(counts)
            inputs = len(stack.inputs)
            before.append(stack)
            after.append(stack._replace(inputs=filled[:inputs], covariates=filled[inputs:]))

    def usable(own: list[Stack]) -> int:
        pairs = zip(own, fitted.predict(own), strict=True)
        return sum(int(np.isfinite(stack.output + values).sum()) for stack, values in pairs)

    return (missing, usable(after) - usable(before)) if missing else (0, 0)


def _without_gaps(values: Floats) -> tuple[Floats, int]:
    """Fill the gaps that have values on both sides, and count them."""
    gaps = np.isnan(values)
    if not gaps.any() or gaps.all():
        return values, 0
    leading = np.logical_and.accumulate(gaps, axis=-1)
    trailing = np.logical_and.accumulate(gaps[..., ::-1], axis=-1)[..., ::-1]
    inner = gaps & ~leading & ~trailing
    return np.where(inner, np.nanmean(values), values), int(inner.sum())


def _without_bad_cells(fitted: FittedKernel, stack: Stack, start: int = 0) -> Floats:
    """Return the output, which begins at point `start`, with gaps for the cells left out."""
    output = stack.output.astype(float)
    points = start + np.arange(output[0].size).reshape(output.shape[1:])
    for cell in fitted.left_out:
        if cell.column == fitted.output:
            at = points == cell.position if cell.time is None else stack.times == cell.time
            output[at & (output == cell.value)] = np.nan
    return output


def _errors(fitted: FittedKernel, cut: Cut, stacks: list[Stack]) -> Floats:
    sums = np.zeros(6)
    for stack, predicted in zip(stacks, fitted.predict(stacks) if stacks else [], strict=True):
        output, held_out = _without_bad_cells(fitted, stack), cut.held_out(stack)
        errors = output - predicted
        usable = ~np.isnan(errors)
        early, late = (output[usable & part] for part in (~held_out, held_out))
        error = errors[usable & held_out]
        sums += np.array(
            [len(early), early.sum(), len(late), late.sum(), late @ late, error @ error]
        )
    return sums
