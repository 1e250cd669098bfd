"""The minimax rates of Zhang, Wang and Lu, and the dimension that attains them.

The eigenvalues of the normal operator decay as ``k**(-2 r)`` ("polynomial") or ``exp(-r k)``
("exponential"), and the kernel has a finite spectral Sobolev norm of order `beta`.
"""

import math
from typing import Literal

from surestat._core.checks import check_choice, check_count, check_positive
from surestat._core.errors import InputError

__all__ = ["dimension", "minimax_rate"]

Decay = Literal["polynomial", "exponential"]


def minimax_rate(decay: Decay, *, r: float, beta: float) -> float:
    """Return the exponent a of the minimax rate ``M**-a`` of the squared error in L2(rho).

    It is ``2 beta r / (2 beta r + 2 r + 1)`` for polynomial decay with r > 1/4, and
    ``beta / (beta + 1)`` for exponential decay.
    """
    _check(decay, r, beta)
    if decay == "exponential":
        return beta / (beta + 1)
    return 2 * beta * r / (2 * beta * r + 2 * r + 1)


def dimension(decay: Decay, records: int, *, r: float, beta: float, noise_sd: float = 1.0) -> int:
    """Return the number of modes at which the tamed estimator attains the minimax rate.

    With ``m = records / noise_sd**2`` it is ``m**(1 / (2 beta r + 2 r + 1))`` for polynomial decay
    and ``ln(m) / (r (beta + 1))`` for exponential decay, rounded. These balance bias and variance
    in order of magnitude; the constant factors are not the paper's.
    """
    _check(decay, r, beta)
    information = check_count("records", records) / check_positive("noise_sd", noise_sd) ** 2
    if decay == "exponential":
        return max(round(math.log(information) / (r * (beta + 1))), 1)
    return max(round(information ** (1 / (2 * beta * r + 2 * r + 1))), 1)


def _check(decay: str, r: float, beta: float) -> None:
    check_choice("decay", decay, ("polynomial", "exponential"))
    check_positive("beta", beta)
    if check_positive("r", r) <= 0.25 and decay == "polynomial":
        raise InputError(f"r is {r!r}; the rate for polynomial decay is known only for r > 0.25.")
