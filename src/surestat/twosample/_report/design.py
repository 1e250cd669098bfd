"""What was permuted, and what can therefore be promised."""

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from surestat._core.checks import listing
from surestat._core.reporting.guarantee import Guarantee
from surestat._core.types import Integers
from surestat.twosample._resampling.bins import Bins

Permuted = Literal["rows", "blocks", "groups", "pairs"]

_LEVEL = "the chance of a p-value at or below any level is at most that level"
_COLUMNS = "so is the chance of naming any column whose own distribution is unchanged"


@dataclass(frozen=True)
class Design:
    """The units that were permuted.

    Attributes
    ----------
    permuted
        "pairs" where some group is in both samples.
    units, block_rows
        The rows, groups or blocks of each sample, and the rows in a block of each.
    smallest_pvalue
        The least that these units allow, however many permutations are drawn.
    drifting
        The columns whose memory outlasts the blocks.
    unmatched
        The rows of groups that have none of like size in the other sample.
    look_dependent
        Whether rows that were declared independent look otherwise.
    """

    permuted: Permuted
    units: tuple[int, ...]
    smallest_pvalue: float
    block_rows: tuple[int, ...] = ()
    drifting: Sequence[Hashable] = ()
    unmatched: int = 0
    look_dependent: bool = False

    @classmethod
    def of_rows(cls, bins: Bins) -> "Design":
        """Describe the test on rows."""
        return cls("rows", bins.rows_used, bins.scheme.smallest_pvalue())

    @classmethod
    def of_groups(cls, bins: Bins, groups: Sequence[Integers]) -> "Design":
        """Describe the test on groups, given the group of each row of each sample."""
        in_x, in_y = (np.unique(own) for own in groups)
        permuted: Permuted = "pairs" if np.isin(in_x, in_y).any() else "groups"
        smallest = bins.scheme.smallest_pvalue()
        return cls(permuted, (len(in_x), len(in_y)), smallest, unmatched=bins.unmatched)

    @classmethod
    def of_blocks(cls, bins: Bins, drifting: Sequence[Hashable]) -> "Design":
        """Describe the test on blocks of consecutive rows."""
        blocks = tuple(count // bins.bins_a_block for count in bins.counts)
        rows = tuple(used // count for used, count in zip(bins.rows_used, blocks, strict=True))
        return cls("blocks", blocks, bins.scheme.smallest_pvalue(), rows, drifting)

    def __str__(self) -> str:
        x, y = self.units
        if self.permuted != "blocks":
            return f"{x:,} and {y:,} {'rows' if self.permuted == 'rows' else 'groups'}"
        lengths = " and ".join(f"{rows:,}" for rows in dict.fromkeys(self.block_rows))
        return f"{x:,} and {y:,} blocks of {lengths} consecutive rows"

    def drift(self) -> str:
        """Say why the guarantee is withdrawn."""
        verb = "drift" + "s" * (len(self.drifting) == 1)
        return (
            f"{listing(self.drifting, most=3)} {verb} within the samples for longer than a block, "
            "so a change cannot be told from that drift"
        )

    def guarantee(self) -> Guarantee:
        """Return the promise that these units support."""
        if self.drifting:
            return Guarantee(
                "none",
                f"The rows are in time order, and {self.drift()}. Give longer records, compare "
                "the steps from row to row, or exclude such columns.",
            )
        if self.permuted == "blocks":
            return Guarantee(
                "asymptotic",
                "The rows were taken to be in time order, so blocks of them were permuted. If both "
                "samples are stretches of one stationary series whose memory is shorter than a "
                f"block, {_LEVEL}, and {_COLUMNS}. The bounds hold all at once.",
            )
        if self.permuted == "rows":
            return Guarantee(
                "finite-sample",
                f"If the rows are independent draws from one distribution, {_LEVEL}, and "
                f"{_COLUMNS}. Single rows were permuted. For independent rows the bounds hold all "
                "at once. The tests of pairs of columns are only asymptotic.",
            )
        rest = "The bounds and the tests of pairs of columns are only asymptotic."
        if self.permuted == "groups":
            return Guarantee(
                "finite-sample",
                "If the groups are independent, the order of a group's rows says nothing, and "
                f"groups of like size are alike in both samples, {_LEVEL}, and {_COLUMNS}. {rest}",
            )
        return Guarantee(
            "finite-sample",
            "If the groups are independent, and the two halves of a paired group are exchangeable "
            f"(swapping them leaves their joint distribution as it is), {_LEVEL}, and so is the "
            "chance of naming any column whose halves are exchangeable. That is more than equal "
            "distributions: a finding can also mean that values move in a pattern from one sample "
            "to the other, as a counter that rises and resets does. A distance whose lower bound "
            f"is above 0 shows that the distributions differ. {rest}",
        )

    def warnings(self) -> Iterator[str]:
        """Yield what the user should know of the rows' order and of groups left out."""
        if self.look_dependent:
            yield (
                "Rows look serially dependent, though they were declared independent. If they "
                "were only sorted, or were assigned to the samples at random, the test holds. For "
                "a time series or repeated measurements the p-value is too small."
            )
        if self.unmatched:
            yield (
                f"{self.unmatched:,} rows were not tested: the other sample has no unpaired group "
                "of a size like theirs. To compare all the groups, cut them to one size."
            )
