"""The options of a fit, checked once."""

from dataclasses import dataclass
from typing import Literal, get_args

from surestat._core.checks import check_choice
from surestat._core.errors import InputError
from surestat.operators._estimators.tamed import TamedLeastSquares

Method = Literal["evidence", "tlse", "cutoff", "dartr", "ridge"]
NoiseOption = Literal["auto", "white", "autoregressive"]
Switch = Literal["auto", "none"]


@dataclass(frozen=True, eq=False)
class Options:
    """The keyword arguments of `learn_kernel`, which describes them."""

    method: Method | TamedLeastSquares = "evidence"
    intercept: bool = True
    noise: NoiseOption = "auto"
    workers: int | None = None
    calendar: Switch = "auto"
    outliers: Switch = "auto"
    tail: Switch = "auto"

    def __post_init__(self) -> None:
        check_choice("method", self.name, get_args(Method))
        check_choice("intercept", self.intercept, (True, False))
        check_choice("noise", self.noise, get_args(NoiseOption))
        for name in ("calendar", "outliers", "tail"):
            check_choice(name, getattr(self, name), get_args(Switch))
        if self.name == "tlse" and self.noise == "autoregressive":
            raise InputError(
                "Whitening would change the spectrum that 'tlse' rests on; use 'cutoff'."
            )

    @property
    def name(self) -> str:
        """The name of the method."""
        return "tlse" if isinstance(self.method, TamedLeastSquares) else self.method

    @property
    def taming(self) -> TamedLeastSquares:
        """The options of the method ``"tlse"``."""
        return self.method if isinstance(self.method, TamedLeastSquares) else TamedLeastSquares()

    @property
    def whiten(self) -> bool:
        """Whether to model correlated noise."""
        return self.noise == "autoregressive" or (self.noise == "auto" and self.name == "evidence")

    def is_on(self, switch: Switch) -> bool:
        """Whether a safeguard acts. The published methods stay as they were published."""
        return switch == "auto" and self.name == "evidence"
