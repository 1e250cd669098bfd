"""The sums over one window of consecutive snapshots, in the notation of `scheme`.

The first pass gives the estimating equations. The second, at a rough kernel, gives their
covariance: it adds random signs to the snapshots as test noise and follows them through the
operator, which so needs no adjoint and may be the user's own.
"""

from dataclasses import dataclass, fields
from functools import cached_property
from typing import Self

import numpy as np

from surestat._core.types import Floats, Mask
from surestat.operators._design.operator import Operator
from surestat.operators._design.passes import apply_kernel
from surestat.operators._dynamics.scheme import Scheme
from surestat.operators._input.records import Stack

# Test noise of this share of the field is small enough to act linearly, and far above rounding.
_PERTURBATION = 1e-6
# Correlation of the noise is seen up to about this many points apart.
_BLOCK = 16


@dataclass(frozen=True, eq=False)
class _Additive:
    def __add__(self, other: Self) -> Self:
        return type(self)(*(getattr(self, f.name) + getattr(other, f.name) for f in fields(self)))


@dataclass(frozen=True, eq=False)
class MomentSums(_Additive):
    """G' M Q G and G' M D y, and the Gram matrix of the whitened `rows` [Q G, D y]."""

    jacobian: Floats
    moments: Floats
    gram: Floats
    rows: int


@dataclass(frozen=True, eq=False)
class NoiseSums(_Additive):
    """What the residual holds, beside what noise of unit variance would put there.

    Attributes
    ----------
    covariance
        That of the estimating equations under unit noise.
    residual, unit_residual
        The energy of the whitened errors, of their high differences in time, and of those summed
        over blocks of neighbouring points.
    quadrature_error
        The energy of the estimated error of Q.
    stepping_effect
        The derivative of the estimating equations in the stepping.
    """

    covariance: Floats
    residual: Floats
    unit_residual: Floats
    quadrature_error: float
    stepping_effect: Floats

    @property
    def variances(self) -> Floats:
        """The variance of the noise, as each of the three energies shows it."""
        return self.residual / self.unit_residual


@dataclass(frozen=True, eq=False)
class Window:
    """Consecutive snapshots (times, *grid). `time_step` is dt**order."""

    snapshots: Floats
    operator: Operator
    scheme: Scheme
    time_step: float

    def moment_sums(self) -> MomentSums:
        """Return the estimating equations, and those of least squares."""
        scheme, (design, values) = self.scheme, self._rows()
        instruments = _flat(_in_time(scheme.instrumented_integral.T, design))
        moments = (scheme.instrumented_difference @ values).ravel() @ _flat(design)
        left = _flat(_in_time(scheme.whitening @ scheme.integral, design))
        right = (scheme.whitening @ scheme.difference @ values).ravel()
        cross = (right @ left)[None]
        gram = np.block([[left.T @ left, cross.T], [cross, right @ right]])
        return MomentSums(instruments.T @ _flat(design), moments, gram, len(right))

    def noise_sums(self, kernel: Floats, draws: int, rng: np.random.Generator) -> NoiseSums:
        """Return the residual at `kernel`, and the mean effect of `draws` sets of test noise."""
        scheme, (design, values) = self.scheme, self._rows()
        signs = rng.choice([-1.0, 1.0], (draws, *self.snapshots.shape))
        size = _PERTURBATION * (np.nanstd(self.snapshots) or 1.0)
        rates = self.rates(kernel, self.snapshots)
        effects = (self.rates(kernel, self.snapshots + size * signs) - rates) / size
        noise = signs.reshape(draws, len(values), -1)[..., self.usable]
        # Each snapshot's noise is independent, so each gives its own sample of the error.
        samples = noise.swapaxes(0, 1) @ _in_time(scheme.instrumented_difference.T, design)
        samples -= effects.swapaxes(0, 1) @ _in_time(scheme.instrumented_integral.T, design)
        return NoiseSums(
            _flat(samples).T @ _flat(samples) / draws,
            self._energies(values, rates),
            self._energies(noise, effects) / draws,
            float(np.square(scheme.whitening @ scheme.integral_error @ rates).sum()),
            (scheme.instrumented_stepping @ rates).ravel() @ _flat(design),
        )

    def rates(self, kernel: Floats, snapshots: Floats) -> Floats:
        """Return dt**order R[u] at the usable points, for snapshots (..., times, *grid)."""
        records = snapshots.reshape(-1, *self.snapshots.shape[1:])
        (rates,) = apply_kernel(
            self.operator, kernel * self.time_step, [Stack((records,), records)]
        )
        leading = snapshots.shape[: -self.operator._dimensions]
        return rates.reshape(*leading, -1)[..., self.usable]

    @cached_property
    def usable(self) -> Mask:
        """The points whose value and stencil are observed in every snapshot."""
        return usable_points(self.operator, self.snapshots)

    def _rows(self) -> tuple[Floats, Floats]:
        """Return dt**order G, (times, points, lags), and y, (times, points)."""
        design = np.array([self.operator._checked_features(u)[self.usable] for u in self.snapshots])
        design *= self.time_step * self.operator._cell
        return design, self.snapshots.reshape(len(design), -1)[:, self.usable]

    def _energies(self, values: Floats, rates: Floats) -> Floats:
        scheme = self.scheme
        errors = scheme.difference @ values - scheme.integral @ rates
        rough = scheme.roughness @ errors
        in_blocks = np.add.reduceat(rough, np.arange(0, rough.shape[-1], _BLOCK), axis=-1)
        return np.array([np.square(e).sum() for e in (scheme.whitening @ errors, rough, in_blocks)])


def usable_points(operator: Operator, snapshots: Floats) -> Mask:
    """Return which points have their value and their stencil observed in all the snapshots."""
    field = snapshots.mean(axis=0)  # with a gap wherever any snapshot has one
    return ~np.isnan(operator._checked_features(field)).any(axis=1) & ~np.isnan(field.ravel())


def _in_time(matrix: Floats, design: Floats) -> Floats:
    return np.tensordot(matrix, design, axes=1)


def _flat(design: Floats) -> Floats:
    return design.reshape(-1, design.shape[-1])
