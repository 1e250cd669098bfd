"""Groups new rows by the encoding that each needs."""

from collections.abc import Callable, Hashable
from functools import partial
from typing import Any

import numpy as np

from surestat._core.errors import warn
from surestat._core.execution.threads import blocks
from surestat._core.types import Floats, Integers, Mask
from surestat.conformal._input.encoding.design import Encoding
from surestat.conformal._input.encoding.levels import LevelRules
from surestat.conformal._input.encoding.numbers import NumberRules, Preparation
from surestat.conformal._input.table import Schema, Table

_BLOCK_CELLS = 2**18  # of new rows whose signatures are held at once

Groups = list[tuple[Encoding, Integers]]


class Encoder:
    """Chooses encodings from the training `table`, and from its `pilot` rows if there are any.

    `usual` is the encoding that nearly all new rows get.
    """

    def __init__(self, schema: Schema, table: Table, pilot: Integers, wanted: Preparation) -> None:
        self._schema, self._pilot = schema, pilot
        self._numbers = NumberRules(schema, table, pilot, wanted)
        self._levels = [LevelRules(schema, table, j, pilot) for j in schema.levels]
        self.usual = self._encoding(None, exact=True)

    @property
    def omissible(self) -> list[int]:
        """The columns that are left out for a new row that lacks them."""
        categories = [rules.column for rules in self._levels if rules.gap_is_surprising]
        return [*self._numbers.omissible.tolist(), *categories]

    def groups(self, new: Table, *, exact: bool) -> Groups:
        """Group the `new` rows by their encoding.

        An `exact` one treats the new row like the scored rows, as sets require. The other kind is
        for point predictions: it keeps the usual scales, and leaves out a category whose level is
        `surprising`.
        """
        if self._numbers.are_fixed and not (self._levels or new.gapped):
            return [(self.usual, np.arange(len(new)))]
        signatures = partial(self._signatures, exact=exact)
        return _grouped(new.values, signatures, partial(self._encoding, exact=exact))

    def surprising(self, new: Table) -> Mask:
        """Whether each row has a level that the training rows gave no reason to expect."""
        found = np.zeros(len(new), dtype=bool)
        for rules in self._levels:
            found |= rules.surprising(new.values)
        return found

    def _signatures(self, values: Floats, *, exact: bool) -> Floats:
        """Return numbers for each row. Rows that share them share their `_encoding`."""
        parts: list[Any] = self._numbers.signatures(values, rescale=exact)
        for rules in self._levels:
            parts += [rules.signature(values), rules.surprising(values)]
        return np.column_stack(parts).astype(float, copy=False)

    def _encoding(self, row: Floats | None, *, exact: bool) -> Encoding:
        """Return the encoding of the training rows and one new `row`, or a usual one for None."""
        cells = self._numbers.usual_row if row is None else row
        numbers, lone = self._numbers.numbers(cells, rescale=exact)
        categories = [
            rules.indicators(row)
            for rules in self._levels
            if exact or not rules.surprising(cells[None])[0]
        ]
        unscored = np.concatenate([self._pilot, lone[~np.isin(lone, self._pilot)]])
        return Encoding(self._schema, numbers, tuple(c for c in categories if c.codes), unscored)


def _grouped(
    values: Floats, signatures: Callable[[Floats], Any], encoding: Callable[[Floats], Encoding]
) -> Groups:
    """Group rows by their `encoding`, which is computed once for each distinct signature."""
    by_signature: dict[bytes, list[Integers]] = {}
    for block in blocks(len(values), max(1, _BLOCK_CELLS // values.shape[1])):
        found = signatures(values[block])
        varying = found[:, (found != found[0]).any(axis=0)]
        order = np.lexsort(varying.T) if varying.size else np.arange(len(found))
        starts = np.flatnonzero((varying[order][1:] != varying[order][:-1]).any(axis=1)) + 1
        for rows in np.split(order, starts):
            by_signature.setdefault(found[rows[0]].tobytes(), []).append(rows + block.start)
    groups: dict[Hashable, tuple[Encoding, list[Integers]]] = {}
    for parts in by_signature.values():
        own = encoding(values[parts[0][0]])
        groups.setdefault(own.key, (own, []))[1].extend(parts)
    return [(own, np.sort(np.concatenate(parts))) for own, parts in groups.values()]


def warn_of_labels(schema: Schema, rows: int) -> None:
    """Warn of a category with nearly a level for each row."""
    for j, levels in schema.levels.items():
        if len(levels) > max(0.9 * rows, 50):
            warn(
                f"The column {schema.names[j]!r}, with {len(levels):,} levels in {rows:,} rows, "
                "looks like a label. Only levels that repeat are used, so it can tell little."
            )
