"""Whether the snapshots follow continuous time or a simulator's steps, as far as they show it.

The kernel can absorb most of the difference, and all of it if its reach is under half of the lags.
What the residual cannot settle therefore goes into the band.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from surestat._core.types import Floats

# Variances differ clearly if they do by this many standard errors of one.
_CLEAR = 3.0
# The farthest stepping that the residual allows lies this many standard deviations away.
_REACH = 1.5


class Stepping(NamedTuple):
    """The share of single steps in the scheme, and the standard deviation allowed for it."""

    share: float
    sd: float


def choose_stepping(variances: Callable[[float], Floats], rows: int, slack: float) -> Stepping:
    """Return continuous time, or else single steps, unless the residual clearly asks for another.

    `variances` gives for a stepping the variance of the noise as the whole residual shows it, and
    as its high differences do. The first is about quadratic in the stepping. `slack` is what our
    own error of integration may add to it.
    """
    shares = np.linspace(0, 1, 65)
    whole, rough = np.transpose([variances(share) for share in (0.0, 0.5, 1.0)])
    curve = np.polynomial.Polynomial.fit([0, 0.5, 1], whole, 2)(shares)
    # A curve that dips below zero is off by that much, and a misfit that no stepping removes may
    # lean towards any of them.
    least = curve.min()
    ceiling = abs(least) * (1 + _CLEAR * np.sqrt(2 / rows)) + max(least - rough.min(), 0.0)
    allowed = shares[curve <= ceiling + slack]
    share = next((end for end in (0.0, 1.0) if end in allowed), shares[curve.argmin()])
    return Stepping(float(share), float(np.abs(allowed - share).max() / _REACH))
