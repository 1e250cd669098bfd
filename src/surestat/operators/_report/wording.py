"""The sentences and tables of a fit's summary. Each is empty where there is nothing to say."""

from collections.abc import Hashable, Sequence
from dataclasses import astuple
from typing import NamedTuple

from surestat._core.checks import listing
from surestat._core.reporting.summary import Table, format_number
from surestat.operators._design.stencils import Convolution
from surestat.operators._dynamics.spikes import Spike
from surestat.operators._input.records import ROW
from surestat.operators._input.times import Clock
from surestat.operators._model.fitted import BadCell, FittedKernel, Term
from surestat.operators._report.diagnostics import HoldOut
from surestat.operators._report.responses import Interval, normal_quantile

_INPUTS_NAMED = 3
_CELLS_NAMED = 5


class Effect(NamedTuple):
    """What is known of one input. None stands for unclear, not determined, or negligible."""

    name: Hashable
    peak: int | None
    gain: Interval | None = None
    delay: Interval | None = None
    tail: Interval | None = None


def doubts(sentences: Sequence[str]) -> str:
    """Say why the guarantee is withdrawn."""
    return " ".join([*sentences, "The figures that follow have no guarantee."]) if sentences else ""


def answer(
    fitted: FittedKernel, effects: Sequence[Effect], clock: Clock | None, *, responds: bool
) -> str:
    """Give the total effect of each input, and then the timing."""
    output, named = repr(fitted.output), effects[:_INPUTS_NAMED]
    gains = [f"{effect.name!r} is {interval(effect.gain)}" for effect in named if effect.gain]
    total = f"total effect on {output} of a lasting unit rise in {'; that of '.join(gains)}"
    if not responds:
        none = f"The data show no clear response of {output} to {listing(fitted.inputs)}"
        reason = "the kernel is within two standard errors of zero at every lag"
        return f"{none}: {f'the {total}' if gains else reason}."
    share = f"{min(fitted.r_squared, 0.9999):.{2 if fitted.r_squared > 0.999 else 1}%}"
    explained = f"the fit explains {share} of its variation."
    if isinstance(fitted.operator, Convolution) and not gains:
        return (
            f"The output {output} responds to {listing(fitted.inputs)}, and {explained} But the "
            "inputs have too few frequencies to show the total effect or the shape of the kernel: "
            "only the frequency response at those frequencies is measured."
        )
    peaks = [
        f"to {effect.name!r} "
        + ("has no clear peak" if effect.peak is None else f"peaks at {_lag(effect.peak, clock)}")
        for effect in named
    ]
    timing = f"The response of {output} {', and '.join(peaks)}; {explained}"
    return f"The {total}. {timing}" if gains else timing


def interval(estimate: Interval) -> str:
    """Write an estimate with its 95% interval, in enough digits to tell them apart."""
    width = (estimate.high - estimate.low) / (abs(estimate.value) or 1.0)
    digits = 3 + sum(width < limit for limit in (0.05, 0.005, 0.0005))
    value, low, high = (
        format_number(float(f"{number:.{digits}g}"), 6)
        for number in (estimate.value, estimate.low, estimate.high)
    )
    return f"{value} (95% interval {low} to {high})"


def effects_table(effects: Sequence[Effect]) -> Table:
    """List each input's gain and delay."""
    rows = [
        (str(name), *astuple(gain), *(astuple(delay) if delay else [None] * 3))
        for name, _, gain, delay, _ in effects
        if gain
    ]
    header = ("input", "gain", "lower", "upper", "delay", "lower", "upper")
    title = "Total effect, and the lag by which half of it has come, with 95% intervals"
    return Table(title, header, rows)


def covariates_table(terms: Sequence[Term]) -> Table:
    """List each covariate's coefficient."""
    z = normal_quantile(0.95)
    rows = [(str(name), value, value - z * se, value + z * se) for name, value, se in terms]
    header = ("covariate", "coefficient", "lower", "upper")
    return Table("Covariates, with 95% intervals", header, rows)


def hold_out(result: HoldOut | None) -> str:
    """Give the error on the held-out outputs."""
    if result is None:
        return ""
    if not result.rows:
        return "No output was held out: none after the cut has the inputs that it needs."
    return (
        f"On {result.rows:,} held-out points the root mean squared error is "
        f"{format_number(result.rmse, 3)}, against {format_number(result.baseline_rmse, 3)} for "
        "the mean of the fitted ones."
    )


def tails(effects: Sequence[Effect], last_lag: int) -> str:
    """Say how much of the gain lies beyond the lags."""
    parts = [f"{interval(effect.tail)} for {effect.name!r}" for effect in effects if effect.tail]
    if not parts:
        return ""
    return (
        f"The response goes on beyond lag {last_lag:,}. That tail is fitted too, and adds "
        f"{' and '.join(parts)} to the total effect. To see it, use more lags, or 'auto'."
    )


def gaps(missing: int, lost: int, rows: int) -> str:
    """Say how many rows the gaps in the inputs cost."""
    if not lost:
        return ""
    values = f"{missing:,} missing input value{'s cost' if missing > 1 else ' costs'}"
    remedy = " Fill the gaps if you can, or use fewer lags." * (10 * lost > rows)
    share = format_number(100 * lost / (rows + lost), 2)
    return (
        f"{values} {lost:,} of the {rows + lost:,} rows ({share}%), since a row needs its input at "
        f"every lag.{remedy}"
    )


def bad_cells(fitted: FittedKernel, clock: Clock | None) -> str:
    """Name the cells that were left out."""
    if not (cells := fitted.left_out):
        return ""

    def place(cell: BadCell) -> str:
        when = f"index {cell.position:,}"
        when = clock.moment(cell.time) if clock and cell.time is not None else when
        record = f" of record {cell.record!r}" * (fitted.records > 1 and cell.record is not None)
        return f"{cell.column!r} = {format_number(cell.value)} at {when}{record}"

    return _left_out(list(map(place, cells)))


def spikes(cells: Sequence[Spike]) -> str:
    """Name the values of snapshots that were left out."""
    return _left_out(
        [
            f"{format_number(value)} at point {point}, snapshot {snapshot}, trajectory {run}"
            for run, snapshot, point, value in cells
        ]
    )


def _left_out(places: Sequence[str]) -> str:
    more = f", and {len(places) - _CELLS_NAMED:,} more" * (len(places) > _CELLS_NAMED)
    return (
        f"{len(places):,} {'cells were' if len(places) > 1 else 'cell was'} left out as far from "
        f"all that the other data imply: {', '.join(places[:_CELLS_NAMED])}{more}."
    )


def model(fitted: FittedKernel) -> str:
    """Say what was fitted, and to what."""
    text = (
        f"{fitted.operator!r} by the method {fitted.method!r}, on {fitted.rows:,} points of "
        f"{fitted.records:,} record{'s' * (fitted.records > 1)}. The intercept is "
        f"{format_number(fitted.intercept)}, and the residuals have a standard deviation of "
        f"{format_number(fitted.residual_sd)} ({fitted.noise} noise)."
    )
    if fitted.calendar:
        *others, last = fitted.calendar
        terms = f"{', '.join(others)} and {last}" if others else last
        text += f" The fit allows for the output's own {terms}."
    if fitted.step == ROW:
        return f"{text} No time column was used: the rows were taken in order, one lag apart."
    if fitted.step is not None:
        return f"{text} One lag is {fitted.step}; the rows were put in that order, with gaps kept."
    return text


def lag_axis(clock: Clock | None) -> str:
    """Label an axis of lags."""
    return f"lag (steps of {clock.span(1)})" if clock else "lag"


def _lag(lag: int, clock: Clock | None) -> str:
    return f"lag {lag}" + (f" ({clock.span(lag)})" if clock and clock.dated and lag else "")
