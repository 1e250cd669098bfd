"""Fit many outputs together, and say which of them need a fit of their own.

The noise is not whitened, which would take a pass for each output. The least squares moments X'f
are weighted by their covariance instead, and outputs whose noise has the same colour share that.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np

from surestat._core.types import Floats, Integers
from surestat.operators._design.operator import MAX_UNKNOWNS, Operator
from surestat.operators._design.residuals import Coefficients
from surestat.operators._design.stencils import Convolution
from surestat.operators._design.sums import Equations
from surestat.operators._estimators.estimate import Estimate
from surestat.operators._estimators.moments import whitening_matrix
from surestat.operators._input.outputs import Outputs
from surestat.operators._input.records import Stack
from surestat.operators._many.noise import (
    NoiseGroup,
    correlated_outside,
    moment_covariance,
    noise_groups,
)
from surestat.operators._many.posterior import (
    Shape,
    SharedPosterior,
    averaged_estimates,
    common_shapes,
    search_priors,
)
from surestat.operators._many.sums import SharedPasses, SharedSums, Spectra
from surestat.operators._model.fitted import FittedKernel
from surestat.operators._model.options import Options
from surestat.operators._model.outliers.inputs import extreme_inputs
from surestat.operators._model.predictor import Predictor
from surestat.operators._model.premises import feedback_doubt
from surestat.operators._noise.autoregression import Noise

# Fewer outputs gain too little to give up the search for breaks, and the model of the noise.
_FEWEST_OUTPUTS = 8
# The covariance of the moments is taken as known, which needs this many rows for each unknown,
_ROWS_PER_UNKNOWN = 20
# and ignores the ends of the records, which must so be this many stencils long.
_STENCILS_PER_RECORD = 3
# A tail is followed by doubling the lags this often at most, and automatic lags twice more.
_DOUBLINGS, _FIRST_AUTOMATIC_LAGS = 2, 32
_SHORTEST_SEGMENT = 1024
# A residual may be a bad cell if it is this many standard deviations, and this share of them all.
_FAR, _INFLUENTIAL = 8.0, 0.01
# A chi-square is too large beyond this multiple of its mean, which allows for the error of a shared
# spectrum, plus this many standard deviations.
_VARIANCE_SLACK, _LACK_OF_FIT = 1.2, 5.0
# Data this exact are fitted one by one, where a systematic error is looked for.
_EXACT = 1e-8


@dataclass(frozen=True)
class _Sizes:
    """The number of records and of their points, and the longest record."""

    records: int
    points: int
    longest: int

    @classmethod
    def of(cls, stacks: list[Stack]) -> "_Sizes":
        shapes = np.array([stack.output.shape for stack in stacks]).reshape(-1, 2)
        return cls(
            int(shapes[:, 0].sum()),
            int(shapes.prod(axis=1).sum()),
            int(shapes[:, 1].max(initial=0)),
        )

    def __add__(self, other: "_Sizes") -> "_Sizes":
        longest = max(self.longest, other.longest)
        return _Sizes(self.records + other.records, self.points + other.points, longest)


def fit_together(operator: Operator, outputs: Outputs, options: Options) -> dict[int, FittedKernel]:
    """Return the fits of the outputs that can share their work, by position."""
    if not isinstance(operator, Convolution) or not _can_share(operator, outputs, options):
        return {}
    sizes = outputs.records.pieces.sum(_Sizes.of)
    automatic = None in operator._asked_lags(outputs.records.inputs)
    lags = range(_FIRST_AUTOMATIC_LAGS) if automatic else operator.lags
    fits: dict[int, FittedKernel] = {}
    pending = list(range(len(outputs.names)))
    for _ in range(1 + _DOUBLINGS + 2 * automatic):
        too_many = len(lags) * len(outputs.records.inputs) > MAX_UNKNOWNS
        if too_many or sizes.points < _STENCILS_PER_RECORD * len(lags) * sizes.records:
            break
        reported = operator._with_lags(lags) if automatic else operator
        found, longer = _Round(reported, lags, outputs, options, sizes).fit(pending)
        fits |= found
        if not longer:
            break
        # Automatic lags are the same for all, as a weak output cannot show how far it reaches.
        pending = pending if automatic else longer
        fits = {index: fit for index, fit in fits.items() if index not in longer}
        lags = range(lags.start, lags.stop + len(lags))
    return fits


def _can_share(operator: Convolution, outputs: Outputs, options: Options) -> bool:
    records = outputs.records
    operator._check_size(len(records.inputs))
    dated = records.clock is not None and records.clock.dated and options.is_on(options.calendar)
    usual = options.name == "evidence" and options.whiten and options.intercept
    return (
        len(outputs.names) >= _FEWEST_OUTPUTS
        and usual
        and not (dated or records.levels)
        and operator._built_in
        and set(operator._asked_lags(records.inputs)) in ({operator.lags}, {None})
        and operator.lags.step == 1
        and not (options.is_on(options.outliers) and extreme_inputs(outputs.of(0)))
    )


@dataclass(frozen=True, eq=False)
class _Round:
    """One attempt, on `lags` that begin with those of the `operator`."""

    operator: Convolution
    lags: range
    outputs: Outputs
    options: Options
    sizes: _Sizes

    def fit(self, chosen: list[int]) -> tuple[dict[int, FittedKernel], list[int]]:
        """Return the fits of some of the `chosen` outputs, and those whose kernel goes on."""
        pieces, options = self.outputs.records.pieces, self.options
        reach = abs(self.lags.start) + 2 * len(self.lags)
        size = min(max(4 * reach, _SHORTEST_SEGMENT), self.sizes.longest)
        size = 1 << (max(size, 2 * reach + 32) - 1).bit_length()
        passes = SharedPasses(self._fitted_operator(), len(self.outputs.names), chosen, size)
        sums = pieces.sum(passes.sums)
        varies = np.diag(sums.normal) > 1e-20 * sums.rows * sums.design_mean**2
        if sums.rows < _ROWS_PER_UNKNOWN * len(sums.normal) or not varies.all():
            return {}, []
        whitening = whitening_matrix(sums.normal)
        projected = np.nan_to_num(sums.moments) @ whitening.T
        residuals = sums.energies - np.vecdot(projected, projected)
        usable = residuals > _EXACT * sums.energies + 1e-20 * sums.rows * sums.output_mean**2
        with np.errstate(invalid="ignore", divide="ignore"):  # in the outputs that are not usable
            spectra = pieces.sum(partial(passes.spectra, sums, projected @ whitening))
            shares = spectra.largest**2 * sums.energies / sums.rows / residuals
            goes_on, leads = correlated_outside(spectra, self.lags)
        if options.is_on(options.outliers):
            usable &= shares < max(_FAR**2 / sums.rows, _INFLUENTIAL)
        goes_on &= usable & options.is_on(options.tail)
        found = self._estimates(sums, spectra, np.flatnonzero(usable & ~goes_on))
        fits = {
            chosen[i]: self._fitted(chosen[i], sums, i, equations, estimate, leads=leads[i])
            for i, equations, estimate in found
        }
        return fits, [chosen[index] for index in np.flatnonzero(goes_on)]

    def _estimates(
        self, sums: SharedSums, spectra: Spectra, indices: Integers
    ) -> Iterator[tuple[int, Equations, Estimate]]:
        """Yield each output's position, weighted equations and estimate, unless it fits badly."""
        by_input = np.diag(sums.normal).reshape(-1, len(self.lags))
        scales = np.repeat(np.sqrt(by_input[:, 0] / sums.rows), len(self.lags))
        groups = [
            self._weighted(sums, spectra, scales, g)
            for g in noise_groups(spectra, len(self.lags), indices)
        ]
        shapes: list[Shape] = []
        # The group with the most signal searches for the priors, and the others try its best.
        for group in sorted(groups, key=lambda group: -np.square(group.moments).sum()):
            problem = (group.design, group.moments, self.lags, scales)
            if shapes:
                posteriors = [SharedPosterior(*problem, shape) for shape in shapes]
            else:
                visited = search_priors(*problem)
                posteriors, shapes = list(visited.values()), common_shapes(visited)
            estimates = averaged_estimates(posteriors, group.noise_sds)
            yield from group.checked(estimates, sums.rows)

    def _weighted(
        self, sums: SharedSums, spectra: Spectra, scales: Floats, group: NoiseGroup
    ) -> "_Weighted":
        # Least squares has taken a row's worth of noise for each unknown out of the residuals.
        spectrum = group.spectrum * sums.rows / (sums.rows - len(sums.normal))
        whitening = whitening_matrix(moment_covariance(spectra, spectrum, self.lags)) / scales
        noise_sds = np.sqrt(group.variances * sums.energies[group.members] / sums.rows)
        moments = sums.moments[group.members] @ whitening.T / noise_sds[:, None]
        return _Weighted(group.members, whitening @ sums.normal, moments, noise_sds)

    def _fitted_operator(self) -> Convolution:
        return self.operator._with_lags(self.lags)

    def _fitted(
        self,
        output: int,
        sums: SharedSums,
        index: int,
        whitened: Equations,
        estimate: Estimate,
        *,
        leads: bool,
    ) -> FittedKernel:
        records, name, operator = (
            self.outputs.records,
            self.outputs.names[output],
            self._fitted_operator(),
        )
        raw = Equations(sums.normal, sums.moments[index], sums.energies[index], sums.rows - 1)
        intercept = float(sums.output_mean[index] - sums.design_mean @ estimate.kernel)
        residual, inputs = raw.residual(estimate.kernel), len(records.inputs)
        if self.lags != self.operator.lags:
            means = sums.design_mean[:: len(self.lags)] / operator.dx
            operator = operator._filling([self.operator.lags] * inputs, means.tolist())
        return FittedKernel(
            operator=self.operator,
            lags=self.operator.lags,
            all_lags=self.lags,
            input_lags=(self.lags,) * inputs,
            inputs=records.inputs,
            output=name,
            step=records.step,
            method="evidence",
            estimate=estimate,
            intercept=intercept,
            noise=Noise("stationary"),
            raw=raw,
            whitened=whitened,
            residual_sd=float(np.sqrt(residual / raw.rows)),
            r_squared=float(1 - residual / raw.energy),
            rows=sums.rows,
            records=self.sizes.records,
            predictor=Predictor(operator, Coefficients(estimate.kernel, np.empty(0), intercept), 0),
            doubts=(feedback_doubt(name, records.inputs),) if leads else (),
        )


@dataclass(frozen=True, eq=False)
class _Weighted:
    """A group's equations: ``moments = kernel @ design.T / noise_sds + unit noise``."""

    members: Integers
    design: Floats
    moments: Floats
    noise_sds: Floats

    def checked(
        self, estimates: Iterable[Estimate], rows: int
    ) -> Iterator[tuple[int, Equations, Estimate]]:
        """Yield the estimates that leave no more than noise; the others need finer priors."""
        normal, count = self.design.T @ self.design, len(self.design)
        for index, moments, sd, estimate in zip(
            self.members, self.moments, self.noise_sds, estimates, strict=True
        ):
            left = moments - self.design @ estimate.kernel / sd
            if left @ left < _VARIANCE_SLACK * count + _LACK_OF_FIT * np.sqrt(2 * count):
                energy = sd**2 * (moments @ moments + rows - count)
                yield (
                    int(index),
                    Equations(normal, sd * moments @ self.design, energy, rows),
                    estimate,
                )
