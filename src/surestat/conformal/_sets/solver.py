"""What a model must supply. A solver sees finite float64 arrays only, and never changes them."""

from collections.abc import Sequence
from typing import Protocol

from surestat._core.types import Floats
from surestat.conformal._sets.sets import Sets


class Solver(Protocol):
    """A model fitted to encoded training rows, ready to take one more row.

    Its methods get a block of at least one new row, (m, d). They run on several threads at once,
    and the solver must pickle. The attributes ``alpha``, ``coef`` and ``intercept``, where it has
    them, appear on the estimator with a trailing underscore.

    A column that is zero in all n + 1 rows must change nothing, not even a tuning grid.
    """

    @property
    def scored(self) -> int | None:
        """How many training rows the new row is ranked among; None if the sets use no rank."""

    @property
    def block_rows(self) -> int:
        """The most new rows to take in one call: it bounds memory and paces the progress bar."""

    def points(self, X: Floats) -> Floats:
        """Return the predictions of the fit to the training rows, (m,)."""

    def sets(self, X: Floats, levels: Sequence[float]) -> list[Sets]:
        """Return the sets at each level. No level's `conformal_rank` exceeds `scored`."""

    def pvalues(self, X: Floats, y: Floats) -> Floats:
        """Return the p-value of each row's candidate `y`, (m,)."""
