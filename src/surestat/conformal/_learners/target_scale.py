"""The scale on which the target is modelled: as it is, or a root, a logarithm or an asinh of it.

Each is increasing, so a set found on one scale maps back to a set with the same coverage.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from surestat._core.types import Floats

Kind = Literal["identity", "square root", "logarithm", "asinh"]

# Each curve, its inverse and its derivative.
_CURVES: dict[Kind, tuple[Callable[[Floats], Floats], ...]] = {
    "identity": (np.positive, np.positive, np.ones_like),
    "square root": (np.sqrt, np.square, lambda x: 0.5 / np.sqrt(x)),
    "logarithm": (np.log, np.exp, np.reciprocal),
    "asinh": (np.arcsinh, np.sinh, lambda x: 1 / np.hypot(1, x)),
}
# The learners see no value further than this many times the central range beyond that range.
_FENCE = 3.0


@dataclass(frozen=True)
class TargetScale:
    """The map ``z = (curve((y - origin) / unit) - mean) / deviation``.

    The curve goes on as a straight line outside the `curved` range, so that a wide interval on a
    log scale does not explode on the way back. If `nonnegative`, a negative y maps to -inf.
    """

    kind: Kind
    origin: float
    unit: float
    curved: tuple[float, float]
    nonnegative: bool
    mean: float = 0.0
    deviation: float = 1.0

    def forward(self, y: Floats) -> Floats:
        """Return the values on this scale."""
        x = (y - self.origin) / self.unit
        inside = np.clip(x, *self.curved)
        curve, _, slope = _CURVES[self.kind]
        z = (curve(inside) + slope(inside) * (x - inside) - self.mean) / self.deviation
        return np.where(y < 0, -np.inf, z) if self.nonnegative else z

    def inverse(self, z: Floats) -> Floats:
        """Return the values of the target. Finite ones stop at zero if it is `nonnegative`."""
        curve, inverse, slope = _CURVES[self.kind]
        bent = z * self.deviation + self.mean
        inside = np.clip(bent, *curve(np.array(self.curved)))
        x = inverse(inside)
        y = self.origin + self.unit * (x + (bent - inside) / slope(x))
        if not self.nonnegative:
            return y
        return np.select([z == -np.inf, z <= self.floor], [-np.inf, 0.0], np.maximum(y, 0))

    def log_slope(self, y: Floats) -> Floats:
        """Return the logarithm of dz/dy."""
        inside = np.clip((y - self.origin) / self.unit, *self.curved)
        return np.log(_CURVES[self.kind][2](inside) / self.unit / self.deviation)

    @property
    def floor(self) -> float:
        """The least finite value on this scale."""
        return float(self.forward(np.zeros(1))[0]) if self.nonnegative else -np.inf


def candidate_scales(y: Floats) -> list[tuple[TargetScale, Floats]]:
    """Return the scales that suit `y`, each with its standardised values, outliers pulled in."""
    least, most, median = float(y.min()), float(y.max()), float(np.median(y))
    others = y[y != median]
    spread = float(np.median(np.abs(others - median))) if len(others) else abs(median) or 1.0
    shapes: list[tuple[Kind, float, float]] = [("identity", median, spread)]
    if least < 0:
        shapes.append(("asinh", median, 2 * spread))
    elif most > least:
        typical = float(np.median(y[y > 0]))
        # The offset keeps zero in range, and near the other values if it occurs.
        offset = typical * (0.02 if least > 0 else 0.5)
        shapes += [("square root", -offset, typical), ("logarithm", -offset, typical)]
    scales = (
        TargetScale(
            kind, origin, unit, ((least - origin) / unit, (most - origin) / unit), least >= 0
        )
        for kind, origin, unit in shapes
    )
    return [_standardised(scale, y) for scale in scales]


def _standardised(scale: TargetScale, y: Floats) -> tuple[TargetScale, Floats]:
    z = scale.forward(y)
    low, high = np.quantile(z, [0.025, 0.975], method="nearest")
    if high > low:
        z = z.clip(low - _FENCE * (high - low), high + _FENCE * (high - low))
    mean, deviation = float(z.mean()), float(z.std()) or 1.0
    return replace(scale, mean=mean, deviation=deviation), (z - mean) / deviation
