"""The end of each record, kept from the fit so that its predictions can be tested there."""

from dataclasses import dataclass, replace
from numbers import Real
from typing import Any

import numpy as np

from surestat._core.data.columns import to_column
from surestat._core.errors import InputError
from surestat._core.types import Mask
from surestat.operators._input.calendar import as_dates
from surestat.operators._input.records import Records, Stack


@dataclass(frozen=True)
class Cut:
    """Holds out the last `share` of each record's outputs, or else all from `time` on."""

    share: float | None = None
    time: float | None = None

    @classmethod
    def of(cls, hold_out: Any, records: Records) -> "Cut":
        """Return the cut for a share or a date."""
        if isinstance(hold_out, Real):
            if 0 < float(hold_out) < 1:
                return cls(share=float(hold_out))
        elif (moment := as_dates(to_column([hold_out], "hold_out", "the options"))).kind == "date":
            if records.clock is None or not records.clock.dated:
                raise InputError("hold_out is a date, but the rows have none; give a share.")
            return cls(time=float(moment.values[0]))
        raise InputError(
            f"hold_out is {hold_out!r}; give a share between 0 and 1, such as 0.2, or the first "
            "date to hold out, such as 2020-01-01."
        )

    def held_out(self, stack: Stack) -> Mask:
        """Return which points lie after the cut."""
        if self.share is None:
            return np.greater_equal(stack.times, self.time)  # type: ignore[arg-type]
        seen = ~np.isnan(stack.output.reshape(len(stack.output), -1))
        so_far = seen.cumsum(axis=1)
        kept = np.rint((1 - self.share) * so_far[:, -1:])
        return (so_far > kept).reshape(stack.output.shape)

    def fitted_part(self, stacks: list[Stack]) -> list[Stack]:
        """Return the stacks with gaps for their held-out outputs. The inputs stay whole."""
        return [s._replace(output=np.where(self.held_out(s), np.nan, s.output)) for s in stacks]

    def fitted_records(self, records: Records) -> Records:
        """Return the records that the fit may see."""
        return replace(records, pieces=records.pieces.transformed(self.fitted_part))
