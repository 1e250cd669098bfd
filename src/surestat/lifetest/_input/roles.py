"""Which column plays which role, and so which kind of observation a table holds."""

from collections.abc import Collection, Hashable
from dataclasses import dataclass, replace
from typing import Literal, get_args

from surestat._core.checks import check_choice, listing, name_key
from surestat._core.errors import InputError
from surestat.lifetest._input.cells import Observed


@dataclass(frozen=True)
class Roles:
    """The names of the columns. One that is None is not read.

    Without `failed`, every exact time is a failure. A one-shot table is then a design, and every
    device counts as a survivor.
    """

    observed: Observed | Literal["auto"] = "one-shot"
    time: Hashable = "time"
    failed: Hashable | None = "failed"
    tested: Hashable | None = "tested"
    count: Hashable | None = None
    start: Hashable | None = None
    end: Hashable | None = None
    lot: Hashable | None = None

    def settled(self, columns: Collection[Hashable]) -> "Roles":
        """Return the roles that a table with these `columns` has, or refuse to guess."""
        check_choice("observed", self.observed, ("auto", *get_args(Observed)))
        keys = set(map(name_key, columns))
        tested = None if self.tested == "tested" and "tested" not in keys else self.tested
        observed = self._inferred(keys, tested) if self.observed == "auto" else self.observed
        count = self.count
        if observed != "interval" and (self.start, self.end) != (None, None):
            raise InputError(f"start and end are for observed='interval', not {observed!r}.")
        if observed == "cumulative" and (tested is None or count is not None):
            raise InputError(
                "Cumulative readouts need the number of units at the start of the test; name that "
                "column as tested (--tested), and give no count."
            )
        if observed == "exact" and self.failed == "failed" and "failed" not in keys:
            raise InputError(
                f"There is no column 'failed' among {listing(columns)}. Name the one that says "
                "which devices failed (--failed), or if all did, pass failed=None (--failed none)."
            )
        is_design = self.failed is None and observed == "one-shot"
        if count is None and tested is None and "count" in keys and not is_design:
            count = "count"
        if count is None and tested is not None and observed == "interval":
            raise InputError(
                f"With intervals, the column {tested!r} has no role. If it counts the devices in "
                f"each row, pass count={tested!r} (--count); if not, tested=None (--tested none)."
            )
        roles = replace(self, observed=observed, tested=None if count else tested, count=count)
        if observed == "interval":
            return replace(roles, start=self.start or "start", end=self.end or "end")
        return roles

    @property
    def names(self) -> dict[str, Hashable]:
        """The columns to read, by role."""
        used = ("start", "end") if self.observed == "interval" else ("time", "failed")
        named = {role: getattr(self, role) for role in (*used, "tested", "count", "lot")}
        return {role: name for role, name in named.items() if name is not None}

    def _inferred(self, keys: set[str], tested: Hashable | None) -> Observed:
        has_times = name_key(self.time) in keys and name_key(self.failed) in keys
        if (self.start, self.end) != (None, None) or ({"start", "end"} <= keys and not has_times):
            return "interval"
        if self.count is not None:
            return "exact"
        if tested is not None or not has_times:
            return "one-shot"
        raise InputError(
            "There is no column that counts the tested devices, so this table can be read in two "
            "ways, with very different answers. If a failed device's time is when it failed, pass "
            "observed='exact' (--observed exact). If each device was inspected once and had failed "
            "at some point before its time, pass observed='one-shot' (--observed one-shot). If the "
            "rows are groups of one-shot devices, name the column that counts them (--tested)."
        )
