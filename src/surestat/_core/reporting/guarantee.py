"""What an answer promises."""

from dataclasses import dataclass
from typing import Literal

GuaranteeKind = Literal["finite-sample", "asymptotic", "credible", "none"]


@dataclass(frozen=True)
class Guarantee:
    """What holds for one call, with the options that it was given.

    Attributes
    ----------
    kind
        ``"finite-sample"`` holds at every sample size, ``"asymptotic"`` in the limit of many
        rows, and ``"credible"`` on average over a prior. ``"none"`` promises nothing.
    statement
        The promise and its assumptions, in a sentence or two.
    """

    kind: GuaranteeKind
    statement: str

    def __str__(self) -> str:
        return f"Guarantee ({self.kind}): {self.statement}"
