"""How a result reads: the answer in one sentence, then the numbers, then the guarantee."""

import math
import re
import textwrap
from collections.abc import Sequence
from dataclasses import dataclass
from html import escape
from numbers import Integral, Real
from typing import Any

from surestat._core.reporting.guarantee import Guarantee

_WIDTH = 100
# Control and direction codes, which a terminal would obey rather than show.
_CODES = re.compile(r"[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def printable(text: Any) -> str:
    """Spell out the control codes in users' text."""
    return _CODES.sub(lambda code: ascii(code[0])[1:-1], str(text))


def format_number(value: float, digits: int = 4) -> str:
    """Write a number with about `digits` significant digits, and whole numbers in full."""
    if math.isnan(value):
        return "-"
    if isinstance(value, Integral) or 10**digits <= abs(value) < 1e12:
        return f"{value:,.0f}"
    return f"{value + 0.0:.{digits}g}"


@dataclass(frozen=True)
class Table:
    """Rows of text and numbers under a header. None is an empty cell."""

    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[Any]]

    def text(self) -> str:
        """Return the table in aligned columns."""
        grid = [[printable(name) for name in self.header], *self._cells()]
        widths = [max(map(len, column)) for column in zip(*grid, strict=True)]
        specs = [f"{'>' if n else '<'}{w}" for n, w in zip(self._numeric(), widths, strict=True)]
        lines = ["  " + "  ".join(map(format, row, specs)).rstrip() for row in grid]
        return "\n".join([printable(self.title), *lines])

    def html(self) -> str:
        """Return the table as an HTML element."""
        sides = ["right" if numeric else "left" for numeric in self._numeric()]

        def line(tag: str, cells: Sequence[str]) -> str:
            pairs = zip(sides, map(escape, cells), strict=True)
            return (
                f"<tr>{''.join(f'<{tag} style=text-align:{s}>{c}</{tag}>' for s, c in pairs)}</tr>"
            )

        head = line("th", [printable(name) for name in self.header])
        body = "".join(line("td", row) for row in self._cells())
        caption = f"<caption>{escape(printable(self.title))}</caption>"
        return f"<table>{caption}<thead>{head}</thead><tbody>{body}</tbody></table>"

    def _cells(self) -> list[list[str]]:
        return [[_format_cell(cell) for cell in row] for row in self.rows]

    def _numeric(self) -> list[bool]:
        columns = range(len(self.header))
        return [any(isinstance(row[j], Real) for row in self.rows) for j in columns]


@dataclass(frozen=True)
class Summary:
    """All that is said about a result, ready for a terminal, a notebook or a report."""

    title: str
    answer: str
    guarantee: Guarantee
    tables: Sequence[Table] = ()
    notes: Sequence[str] = ()
    warnings: Sequence[str] = ()

    def text(self) -> str:
        """Return plain text."""
        return "\n\n".join(
            [
                _paragraph(self.answer),
                *(_paragraph(f"Warning: {warning}") for warning in self.warnings),
                *(table.text() for table in self.tables if table.rows),
                *map(_paragraph, self.notes),
                _paragraph(str(self.guarantee)),
            ]
        )

    def html(self) -> str:
        """Return an HTML fragment in which all text is escaped."""
        return "\n".join(
            [
                f'<p class="answer"><strong>{escape(printable(self.answer))}</strong></p>',
                *(f'<p class="warning">Warning: {escape(printable(w))}</p>' for w in self.warnings),
                *(table.html() for table in self.tables if table.rows),
                *(f'<p class="note">{escape(printable(note))}</p>' for note in self.notes),
                f'<p class="guarantee">{escape(printable(self.guarantee))}</p>',
            ]
        )


def _format_cell(cell: Any) -> str:
    if cell is None:
        return ""
    return format_number(cell) if isinstance(cell, Real) else printable(cell)  # type: ignore[arg-type]


def _paragraph(text: str) -> str:
    return textwrap.fill(printable(text), _WIDTH, break_long_words=False, break_on_hyphens=False)
