"""The options of a confidence bound."""

import math
from dataclasses import dataclass, replace
from statistics import NormalDist
from typing import Literal, TypedDict, get_args

from surestat._core.checks import check_choice, check_count, check_probability
from surestat._core.errors import InputError
from surestat._core.types import Seed
from surestat.lifetest._input.cells import Cells

Side = Literal["lower", "upper", "two-sided"]
Method = Literal["auto", "rao", "profile", "adjusted-profile", "wald", "bootstrap"]

METHODS = {
    "rao": "inverting the Rao test",
    "profile": "the profile divergence",
    "adjusted-profile": "the profile likelihood, adjusted for few failures",
    "wald": "the Wald method on the log scale",
    "bootstrap": "the percentile bootstrap",
    "exact": "the exact chance that every device survives (Weibayes)",
}
MAX_RESAMPLES = 10**7


class BoundOptions(TypedDict, total=False):
    """The keywords that every estimate takes. `BoundSettings` holds their defaults."""

    confidence_level: float
    side: Side
    method: Method
    n_resamples: int
    rng: Seed


@dataclass(frozen=True)
class BoundSettings:
    """The checked options of a bound."""

    confidence_level: float = 0.95
    side: Side = "lower"
    method: Method = "auto"
    n_resamples: int = 1999
    rng: Seed = None

    def __post_init__(self) -> None:
        check_probability("confidence_level", self.confidence_level)
        check_choice("side", self.side, ("lower", "upper", "two-sided"))
        check_choice("method", self.method, get_args(Method))
        check_count("n_resamples", self.n_resamples, most=MAX_RESAMPLES)
        if self.method == "bootstrap" and self.tail * (self.n_resamples + 1) + 1e-9 < 1:
            raise InputError(
                f"n_resamples is {self.n_resamples}; a bootstrap bound at this level needs at "
                f"least {math.ceil(1 / self.tail - 1 - 1e-9):,}."
            )

    @property
    def tail(self) -> float:
        """The chance of a miss on each bounded side."""
        return (1 - self.confidence_level) / (2 if self.side == "two-sided" else 1)

    @property
    def critical(self) -> float:
        """The normal quantile that leaves that chance above it."""
        return -NormalDist().inv_cdf(self.tail)

    def suited_to(self, cells: Cells) -> "BoundSettings":
        """Return the settings with the method that "auto" means for these cells."""
        if self.method == "bootstrap" and cells.lot is not None:
            raise InputError("The bootstrap is not available with lots; use the default method.")
        if self.method != "auto":
            return self
        return replace(
            self, method="rao" if cells.one_shot and cells.binomial else "adjusted-profile"
        )
