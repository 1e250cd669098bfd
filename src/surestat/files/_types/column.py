"""A column of text cells that knows its place in the file, and the words that mean a gap."""

from dataclasses import dataclass, replace
from typing import NoReturn, Self

import polars as pl

from surestat._core.errors import InputError

# In lower case. Among words, a dash or "none" is as likely to be a level as a gap.
TEXT_GAPS = frozenset({"", "na", "n/a", "nan", "null", "<na>", "\\n"})
GAPS = TEXT_GAPS | {
    *("none", "nil", "missing", "n.a.", "n.a", "nat", "-nan", "(null)", "(blank)"),
    *("-", "--", "---", "\N{EN DASH}", "\N{EM DASH}", "?", ".", ".."),
}
_PROBE = 5000


@dataclass(frozen=True)
class TextColumn:
    """The `text` of the column `name`, with the number of each of its `rows` in the file `label`.

    The series does not bear the name itself: polars would take one such as ``^x$`` for a pattern.
    """

    label: str
    name: str
    text: pl.Series
    rows: pl.Series

    def without(self, gaps: frozenset[str]) -> Self:
        """Return the cells without stray spaces, and with null for the words in `gaps`."""
        text = self.text.str.strip_chars()
        return replace(self, text=text.set(text.str.to_lowercase().is_in(list(gaps)), None))

    def distinct(self) -> Self:
        """Return the first cell with each text, or all cells if few of them repeat."""
        if len(self.text) <= _PROBE or self.text.head(_PROBE).n_unique() > 0.9 * _PROBE:
            return self
        first = self.text.arg_unique()
        return replace(self, text=self.text.gather(first), rows=self.rows.gather(first))

    def spread(self, distinct: Self, values: pl.Series) -> pl.Series:
        """Give each cell the one of `values` that belongs to its text in `distinct`."""
        if distinct is self:
            return values
        if values.dtype == pl.String and values.equals(distinct.text):
            return self.text
        return self.text.replace_strict(distinct.text, values, return_dtype=values.dtype)

    def refuse(self, faulty: pl.Series, cause: str) -> None:
        """Raise for the first cell that is `faulty`, if there is one."""
        if faulty.any():
            self.refuse_at(faulty.arg_true()[0], cause)

    def refuse_infinite(self) -> None:
        """Raise for the first infinite number, if the cells are numbers already."""
        if self.text.dtype.is_float():
            self.refuse(
                self.text.is_infinite(), "is infinite. Give a finite number, or leave a gap."
            )

    def refuse_at(self, index: int, cause: str) -> NoReturn:
        """Raise for one cell. `cause` continues a sentence that starts with its text."""
        raise InputError(f"{self.place(index)} {cause}")

    def place(self, index: int) -> str:
        """Return where one cell stands, and its text."""
        text = str(self.text[index])[:60]
        return f"{self.label}, row {self.rows[index]}, column {self.name!r}: {text!r}"
