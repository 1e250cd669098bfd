"""A kernel learned from records, with the answers that follow from it."""

from collections.abc import Hashable
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, get_args

import numpy as np

from surestat._core.checks import check_choice, find_column, listing
from surestat._core.data.columns import to_array
from surestat._core.data.partitions import Partitions
from surestat._core.errors import InputError, warn
from surestat._core.reporting.result import to_json
from surestat._core.reporting.summary import Summary
from surestat._core.types import Floats
from surestat.operators._design.stencils import Convolution, StencilOperator
from surestat.operators._input.new_rows import for_new_rows
from surestat.operators._input.records import Records, Stack
from surestat.operators._model.fitted import BadCell, FittedKernel, Term
from surestat.operators._noise.autoregression import Noise
from surestat.operators._report import wording
from surestat.operators._report.diagnostics import Diagnostics, Excerpt, HoldOut
from surestat.operators._report.estimate import KernelEstimate
from surestat.operators._report.guarantees import guarantee
from surestat.operators._report.identifiability import Identifiability
from surestat.operators._report.responses import (
    Curve,
    DelayKind,
    FrequencyResponse,
    Interval,
    Response,
)

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_FREQUENCIES = 257
# A tail is worth a mention once it holds this share of the whole response.
_TAIL_SHARE = 0.05
# The gain is left to the prior if this share of it lies in directions that the inputs never excite.
_UNEXCITED_SHARE = 0.1


@dataclass(frozen=True, eq=False, repr=False)
class KernelFit(KernelEstimate):
    """The kernel of an operator, as learned from records.

    Attributes
    ----------
    kernel, stderr
        The estimate and its posterior standard deviation: (lags,), or (inputs, lags) for several.
    lags
        The lags, in steps of the grid.
    step
        What a step is, such as "1 day of 'date'", or "1 row" in a table without a time column.
    intercept
        The constant level of f, or 0 if none was fitted.
    covariates
        The coefficient of each covariate and its standard error, by name.
    calendar
        The calendar terms that the data called for, such as "season".
    inputs, output
        Their names.
    dimension
        The number of modes, for the methods ``"tlse"`` and ``"cutoff"``.
    noise
        The noise model that the fit and the bands allow for.
    residual_sd, r_squared
        The size of the residuals, and the share of the fitted output that is explained.
    rows, records
        How many output points were fitted, in how many records.
    missing, rows_lost
        How many values are missing inside the inputs and covariates, and the outputs they cost.
    left_out
        The cells that were taken for errors, each with its column, record, position and time.
    hold_out
        The error on the held-out end of the records, if one was asked for.
    identifiability
        What the data can and cannot tell.
    """

    step: str | None
    intercept: float
    covariates: dict[Hashable, Term]
    calendar: tuple[str, ...]
    output: Hashable
    dimension: int | None
    noise: Noise
    residual_sd: float
    r_squared: float
    rows: int
    records: int
    missing: int
    rows_lost: int
    left_out: tuple[BadCell, ...]
    hold_out: HoldOut | None
    _fitted: FittedKernel
    _names: Records
    _excerpt: Excerpt

    def gain(self, confidence_level: float = 0.95, *, input: Hashable = None) -> Interval:
        """Return the total effect on the output of a lasting unit rise in an input.

        Parameters
        ----------
        confidence_level
            The level of the credible interval.
        input
            The name of the input, if the fit has several.

        Returns
        -------
        Interval
            With `value`, `low` and `high`: dx times the sum of the kernel, its tail included.
        """
        return self._response(input).total(confidence_level)

    def step_response(
        self, confidence_level: float = 0.95, *, input: Hashable = None, tail: bool = False
    ) -> Curve:
        """Return the change in the output at each lag after a lasting unit rise in an input.

        Parameters
        ----------
        confidence_level, input
            As for `gain`.
        tail
            Go on beyond `lags`, through any fitted tail, so that the last value is the gain.

        Returns
        -------
        Curve
            With `lags`, `value`, and the ends `low` and `high` of its pointwise band.
        """
        response = self._response(input)
        return response.step(confidence_level, len(response.lags if tail else self.lags))

    def delay(
        self, confidence_level: float = 0.95, *, input: Hashable = None, kind: DelayKind = "half"
    ) -> Interval:
        """Return how long the output takes to respond to an input, in lags.

        Parameters
        ----------
        confidence_level, input
            As for `gain`.
        kind
            ``"half"`` is the lag at which the step response reaches half of the gain or, if
            the response mostly passes, half of its largest value.
            ``"onset"``, the dead time, is where it passes a twentieth on its way there.
            ``"peak"`` is the lag at which the kernel is largest in size.

        Returns
        -------
        Interval
            With `value`, `low` and `high`, each a whole lag.
        """
        check_choice("kind", kind, get_args(DelayKind))
        return self._response(input).delay(confidence_level, kind)

    def frequency_response(
        self, frequencies: Any = None, *, confidence_level: float = 0.95, input: Hashable = None
    ) -> FrequencyResponse:
        """Return how the output's size and phase follow a sine in an input.

        Parameters
        ----------
        frequencies
            In cycles per unit of `dx`. By default, 257 from zero to the Nyquist frequency.
        confidence_level, input
            As for `gain`.

        Returns
        -------
        FrequencyResponse
            The magnitude as `value`, `low` and `high`, the `phase`, and the complex `response`.
        """
        dx = self.operator.dx
        if frequencies is None:
            frequencies = np.linspace(0, 0.5 / (dx * self._fitted.lags.step), _FREQUENCIES)
        grid = np.ravel(to_array(frequencies, "frequencies"))
        if grid.dtype.kind not in "fiu" or not np.isfinite(grid).all():
            raise InputError(f"frequencies is {frequencies!r}; give finite numbers.")
        return self._response(input).spectrum(confidence_level, grid.astype(float), dx)

    def predict(self, u: Any, covariates: Any = None) -> Any:
        """Return the output for new inputs. It does not forecast the noise.

        Parameters
        ----------
        u
            Inputs in any form that `learn_kernel` takes, or a table with the fitted columns.
            Rows with dates may come in any order.
        covariates
            Those of the fit, unless `u` holds them.

        Returns
        -------
        array or list of arrays
            One value for each row of `u`, in its order; NaN where the stencil has a gap.
        """
        return for_new_rows(self._predict, self._names, self.operator._dimensions, u, covariates)

    def summary(self) -> Summary:
        """Return the total effect, some of the kernel's values, and what the data identify."""
        fitted, clock = self._fitted, self._names.clock
        effects = [self._effect(index) for index in range(len(self.inputs))]
        answer = wording.answer(fitted, effects, clock, responds=self._responds())
        tables = [
            wording.effects_table(effects),
            wording.covariates_table(fitted.terms),
            *(self._values(i, f"Kernel of {name!r}") for i, name in enumerate(self.inputs)),
        ]
        tails = wording.tails(effects, int(self.lags[-1]))
        if fitted.all_lags == fitted.lags and self._is_alive_at_the_last_lag():
            tails = "The kernel has not died out at the last lag; try more lags."
        notes = [
            tails,
            wording.gaps(self.missing, self.rows_lost, self.rows),
            wording.bad_cells(fitted, clock),
            wording.model(fitted),
            self.identifiability.words(),
        ]
        answer = " ".join(
            filter(None, [wording.doubts(fitted.doubts), answer, wording.hold_out(self.hold_out)])
        )
        title = "The kernel of an operator"
        return Summary(title, answer, self.guarantee, tables, list(filter(None, notes)))

    def to_dict(self) -> dict[str, Any]:
        """Return the result as strict JSON data, with each input's gain and delay at 95%."""
        data = super().to_dict()
        data["covariates"] = to_json({name: t._asdict() for name, t in self.covariates.items()})
        data["left_out"] = to_json([cell._asdict() for cell in self.left_out])
        if isinstance(self.operator, Convolution):
            data["gain"] = to_json({name: self.gain(input=name) for name in self.inputs})
            data["delay"] = to_json({name: self.delay(input=name) for name in self.inputs})
        return data

    def plot(self) -> "Figure":
        """Draw the kernel, the step response, observed against fitted, and the residuals."""
        from surestat.operators._report.plot import MOST_INPUTS, plot_fit

        names = dict(enumerate(self.inputs[:MOST_INPUTS]))
        steps = {
            name: self.step_response(input=name, tail=self._tail(name) is not None)
            for name in names.values()
            if isinstance(self.operator, Convolution)
        }
        kernels = {name: self._curve(index) for index, name in names.items()}
        clock = self._names.clock
        trace = self._excerpt.trace(self._fitted, clock)
        return plot_fit(kernels, steps, trace, wording.lag_axis(clock))

    def _predict(self, stacks: list[Stack]) -> list[Floats]:
        if self.calendar and any(stack.times is None for stack in stacks):
            warn(
                f"The fit has terms for the {', '.join(self.calendar)}, but the new inputs have no "
                "times, so the predictions use the mean of those terms. Give a table or a series "
                "with dates."
            )
        return self._fitted.predict(stacks)

    def _response(self, name: Hashable) -> Response:
        operator = self.operator
        spatial = isinstance(operator, StencilOperator) or operator._dimensions > 1
        if spatial and not isinstance(operator, Convolution):
            raise InputError(
                f"The kernel of {type(operator).__name__} is no impulse response, so it has no "
                "gain, step response, delay or frequency response."
            )
        if name is None and len(self.inputs) > 1:
            raise InputError(f"The fit has the inputs {listing(self.inputs)}; name one as input.")
        index = 0 if name is None else self.inputs.index(find_column(name, self.inputs, "the fit"))
        lags, estimate, dx = self._fitted.all_lags, self._fitted.estimate, operator.dx
        own = np.s_[index * len(lags) : (index + 1) * len(lags)]
        root, rest = estimate.covariance_parts()
        return Response(
            np.array(lags), dx * estimate.kernel[own], dx * root[own], dx**2 * rest[own]
        )

    def _effect(self, index: int) -> wording.Effect:
        name = self.inputs[index]
        effect = wording.Effect(name, self._peak(index))
        if not isinstance(self.operator, Convolution):
            return effect
        return effect._replace(
            gain=self.gain(input=name) if self._excites_gain(index) else None,
            delay=None if effect.peak is None else self.delay(input=name),
            tail=self._tail(name),
        )

    def _tail(self, name: Hashable) -> Interval | None:
        """Return the part of the gain that lies beyond the lags, if it matters."""
        response = self._response(name)
        tail = response.total(0.95, start=len(self.lags))
        matters = abs(tail.value) > _TAIL_SHARE * np.abs(response.mean).sum()
        return tail if matters else None

    def _excites_gain(self, index: int) -> bool:
        """Whether the data bear on an input's gain. A sine, for one, shows only its frequency."""
        report = self.identifiability
        # Directions that are null only for want of rows are rough ones, which the prior can fill.
        if not report.null_dimension or 2 * report.rank > self.rows:
            return True
        modes = report.spectrum.eigenvectors.reshape(len(self.inputs), len(self.lags), -1)
        weights = modes[index].sum(axis=0) ** 2
        return bool(weights[report.rank :].sum() < _UNEXCITED_SHARE * weights.sum())

    def _responds(self) -> bool:
        """Whether the kernel stands out from the noise, at some lag or as a whole."""
        estimate, dof = self._fitted.estimate, self.identifiability.effective_dof
        signal = estimate.kernel @ self._fitted.whitened.normal @ estimate.kernel
        # Without a response this is at most a chi-square. The bound is four deviations above it.
        as_a_whole = signal / estimate.noise_variance > dof + 4 * np.sqrt(2 * dof + 8)
        return bool(as_a_whole or (np.abs(self.kernel) > 2 * self.stderr).any())


def to_result(fitted: FittedKernel, records: Records, diagnostics: Diagnostics) -> KernelFit:
    """Return the result that reports a fitted model."""
    estimate, inputs = fitted.estimate, fitted.inputs
    shown = np.s_[: len(fitted.lags)]
    kernel, stderr = (
        values.reshape(len(inputs), -1)[:, shown] if len(inputs) > 1 else values[shown]
        for values in (estimate.kernel, estimate.stderr)
    )
    scale = fitted.operator._cell / fitted.records
    assert diagnostics.excerpt is not None
    return KernelFit(
        kernel=kernel,
        lags=np.array(fitted.lags),
        stderr=stderr,
        inputs=inputs,
        operator=fitted.operator,
        method=fitted.method,
        identifiability=Identifiability(
            fitted.lags, inputs, fitted.raw, scale, fitted.whitened, estimate, fitted.input_lags
        ),
        guarantee=guarantee(
            fitted.method, fitted.noise, proven=fitted.proven, doubt=" ".join(fitted.doubts)
        ),
        step=fitted.step,
        intercept=fitted.intercept,
        covariates={term.name: term for term in fitted.terms},
        calendar=fitted.calendar,
        output=fitted.output,
        dimension=estimate.dimension,
        noise=fitted.noise,
        residual_sd=fitted.residual_sd,
        r_squared=fitted.r_squared,
        rows=fitted.rows,
        records=fitted.records,
        missing=diagnostics.missing,
        rows_lost=diagnostics.rows_lost,
        left_out=fitted.left_out,
        hold_out=diagnostics.hold_out(),
        _fitted=fitted,
        _names=replace(records, pieces=Partitions([])),
        _excerpt=diagnostics.excerpt,
    )
