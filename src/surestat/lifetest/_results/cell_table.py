"""The merged cells of a life test, as a table."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from surestat._core.types import Floats, Integers
from surestat.lifetest._input.cells import JUST_AFTER_ZERO
from surestat.lifetest._model.fitted import FittedModel
from surestat.lifetest._selection.gamma import cell_weights

if TYPE_CHECKING:
    import polars as pl


@dataclass(frozen=True, eq=False)
class CellTable(dict[str, Any]):
    """One entry per cell, sorted by stress and then time. Rows at time 0 are not among them.

    It is also a dict of columns, so ``pandas.DataFrame(fit.cells)`` works.

    Attributes
    ----------
    stress, lot
        The values of each stress by name, and the lots if there are any.
    start, time
        When a cell begins, for readouts and intervals, and when it ends.
    tested, failed
        For readouts, the units that still worked at `start`, and those that failed since.
    probability
        The model's chance of failure by `time`; for readouts, given survival to `start`.
    weight
        The factor of the cell's likelihood score: 1 at a probability of one half or at gamma 0,
        and less towards 0 and 1.
    """

    stress: dict[Any, list[Any]]
    lot: list[Any] | None
    start: Floats | None
    time: Floats
    tested: Integers
    failed: Integers
    probability: Floats
    weight: Floats

    def __post_init__(self) -> None:
        own = {name: v for name, v in vars(self).items() if name != "stress" and v is not None}
        # A stress that is named like one of these columns must not replace it.
        self.update(
            {f"stress {n}" if n in own else str(n): v for n, v in self.stress.items()} | own
        )

    @classmethod
    def of(cls, fitted: FittedModel) -> "CellTable":
        """Tabulate the cells of a model."""
        cells, probability = fitted.model.cells, fitted.in_cells
        columns = zip(cells.stresses, cells.settings, strict=False)
        lots, lot, start = cells.lots, cells.lot, cells.start
        return cls(
            {stress.name: list(map(stress.shown, values.tolist())) for stress, values in columns},
            None if lots is None or lot is None else list(map(lots.shown, lot.tolist())),
            None if start is None else start * (start > JUST_AFTER_ZERO),
            cells.time.copy(),
            cells.tested.astype(np.int64),
            cells.counts[0].astype(np.int64),
            probability[0],
            cell_weights(probability, fitted.gamma),
        )

    def to_frame(self) -> "pl.DataFrame":
        """Return the table as a polars frame."""
        import polars as pl

        return pl.DataFrame(dict(self))
