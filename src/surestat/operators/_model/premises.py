"""The premises that no wider model restores. Where the data break one, the guarantee goes."""

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import replace
from functools import partial

from surestat._core.checks import listing
from surestat.operators._estimators.evidence.search import evidence
from surestat.operators._estimators.systematic import DOUBT, guard_against_misfit
from surestat.operators._model.options import Options
from surestat.operators._model.regression import Regression, has_unmodelled_correlation

# With slow noise and a weak response, a sound fit can explain a little less than nothing.
_WORST_R_SQUARED = -0.25
# Interpolating a share of the input shrinks the kernel by about that share.
_MOST_INTERPOLATED = 0.005
# The mean in place of more of the input than this biases the gain, as neighbours stand in for it.
_MOST_FILLED = 0.05


def check_premises(
    fit: Regression, options: Options, cut_short: list[int]
) -> tuple[Regression, list[str]]:
    """Return the fit to report, and a sentence for each premise that the data break."""
    if (
        options.name == "evidence"
        and fit.passes.operator._dimensions == 1
        and not fit.nearly_interpolates
    ):
        estimator = partial(
            evidence, lags=fit.lags, inputs=len(fit.input_lags), input_lags=fit.input_lags
        )
        if found := guard_against_misfit(
            fit.raw_equations(), fit.equations, fit.estimate, estimator
        ):
            doubts = list(_doubts(fit, options, cut_short))
            return replace(fit, equations=found[0], estimate=found[1]), [DOUBT, *doubts]
    return fit, list(_doubts(fit, options, cut_short))


def feedback_doubt(output: Hashable, inputs: Sequence[Hashable]) -> str:
    """Say that the residuals of an output go with later values of these inputs."""
    return (
        f"{output!r} moves before {listing(inputs)} does, which biases the kernel. The output may "
        "feed back into the input, as under a controller, or the input may be noisy; if the output "
        "was smoothed or its clock is early, start the lags earlier."
    )


def gap_doubts(filled: float) -> list[str]:
    """Say so, if the input's mean stands in for too large a share `filled` of its values."""
    if filled <= _MOST_FILLED:
        return []
    return [
        f"{filled:.0%} of the input's steps are gaps, and its mean stood in for them at most lags, "
        "which biases the kernel. Fill the gaps or, if they are weekends that do not count, use "
        "time=None (--time none)."
    ]


def _doubts(fit: Regression, options: Options, cut_short: list[int]) -> Iterator[str]:
    """Yield a sentence for each broken premise. The inputs `cut_short` need more lags."""
    inputs, output = fit.passes.records.inputs, fit.passes.records.output
    residual, total = fit.energies()
    if 1 - residual / total < _WORST_R_SQUARED:
        yield (
            f"The fit is worse than no fit: its squared error is {residual / total:,.1f} times "
            f"that of a constant, so the model does not describe {output!r}."
        )
    if options.name == "evidence" and fit.nearly_interpolates:
        yield (
            f"The fit has {sum(map(len, fit.input_lags)):,} unknowns for {fit.sums.rows:,} points, "
            "and leaves too little over to tell the response from the noise. Use longer records or "
            "fewer lags."
        )
    if fit.residuals and (cross := fit.residuals.cross):
        led = [name for i, name in enumerate(inputs) if cross.shows_feedback(i, fit.positions(i))]
        if led:
            yield feedback_doubt(output, led)
    if fit.interpolated > _MOST_INTERPOLATED:
        yield (
            f"{fit.interpolated:.1%} of the input's values are faults. As gaps they would leave "
            "too few rows, so they were interpolated, which biases the kernel. Correct them, or "
            "use fewer lags."
        )
    if cut_short:
        yield (
            f"The response to {listing([inputs[i] for i in cut_short])} has not died out within "
            "the lags that these records can support. Use longer records or a coarser grid or, if "
            "the output trends or accumulates the input, fit its changes."
        )
    if options.whiten and fit.passes.operator._dimensions > 1 and has_unmodelled_correlation(fit):
        yield "The residuals of neighbouring pixels are correlated."
