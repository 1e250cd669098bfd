"""Finding the column names among the first rows of a file: below titles, and above any units."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import dropwhile, pairwise, zip_longest

from surestat._core.checks import listing
from surestat._core.errors import InputError, warn
from surestat.files._layout.names import RESPONSE, Row, joined, tidied
from surestat.files._types.gaps import GAPS

# Digits among punctuation: a number, date or time in any spelling.
_VALUE = re.compile(r"\W*\d[\d\W]*([eET][\d\W]+Z?)?")
_PERIOD = re.compile(r"(1[89]|20)\d\d([-/]\d\d?){0,2}|\d\d?/\d\d?/\d{2,4}")
_REMARK = re.compile("sep=|#.*:")
_UNIT = re.compile(
    r"[(\[].*[)\]]|[^\d]*[°%µ²³€$£][^\d]*|(1|[A-Za-z]{1,4}\^?\d?)(/[A-Za-z]{1,3}\^?\d?)+|-+|1"
    r"|[GMkhdcmun]?(m\^?[23]?|g|s|V|A|Wh?|Ah|N|Nm|J|Pa|bar|Hz|[lL]|mol|cal|B|[oO]hms?)"
    r"|[KCFhd]|deg ?[CF]?|hrs?|yrs?|min|sec|pp[mb]|pcs|psi|[rb]pm|mmHg|mph|lbs?|oz|ft|in|ha"
    r"|USD|EUR|GBP|(?i:[ymd]{2,4}([-./][ymd]{2,4}){2}.*|hh:mm.*|kelvin|celsius|percent"
    r"|(second|minute|hour|day|week|month|year|cycle|count|unit|volt|degree|met(er|re)|gram)s?)"
)


@dataclass(frozen=True)
class Header:
    """The column `names`, "" where there is none, and the index of the row where data `start`."""

    names: Sequence[str]
    start: int


def head_length(width: int) -> int:
    """Return how many rows are looked at to find the header and the decimal mark."""
    return max(30, min(200, 10_000 // max(width, 1)))


def find_header(head: Sequence[Row], label: str, header_row: int | None) -> Header:
    """Return the header among the first rows, whose cells carry no stray spaces."""
    indices = [i for i, row in enumerate(head) if any(row)]
    if not indices:
        raise InputError(f"{label} is empty.")
    if header_row == 0:
        return Header([str(j) for j in range(max(map(len, head)))], 0)
    if header_row is not None and header_row - 1 not in indices:
        raise InputError(f"{label}: row {header_row} is empty, so it cannot be the --header-row.")
    index, names = (
        (header_row - 1, head[header_row - 1]) if header_row else _guess(head, indices, label)
    )
    below = [i for i in indices if i > index]
    while len(below) > 1 and _describes([head[i] for i in below], units_only=bool(header_row)):
        index = below.pop(0)
        cells = listing(filter(None, head[index]), 3)
        warn(f"{label}: row {index + 1} ({cells}) was taken as units or descriptions and left out.")
    return Header(tidied(names, label), index + 1)


def size(row: Iterable[object]) -> int:
    """Return the number of cells that are not empty."""
    return sum(map(bool, row))


def value_columns(rows: Sequence[Row]) -> dict[int, list[str]]:
    """Return the first cells of the columns that hold mostly numbers or dates, by position."""
    columns = zip_longest(*rows[:40], fillvalue="")
    present = ([cell for cell in column if cell.lower() not in GAPS][:9] for column in columns)
    return {
        j: cells
        for j, cells in enumerate(present)
        if 2 * size(map(_VALUE.fullmatch, cells)) > len(cells)
    }


def _guess(head: Sequence[Row], indices: list[int], label: str) -> tuple[int, Row]:
    """Return the header's index and names, joined to the row above if they lack something."""
    indices = [
        *dropwhile(lambda i: _REMARK.match(head[i][0]) and size(head[i]) == 1, indices)
    ] or indices
    rows = [head[i] for i in indices]
    k = _first_wide_row(rows, indices)
    _refuse_values(rows[k], rows[k + 1 :], f"{label}, row {indices[k] + 1}")
    k += len(rows) > k + 2 and _is_second_row(rows[k], rows[k + 1], rows[k + 2 :])
    index, names, upper = indices[k], rows[k], head[indices[k] - 1] if k else []
    lacks_names = any(a and not b for a, b in zip(upper, names, strict=False))
    if size(upper) > 1 and (_repeats(names) or lacks_names or {*names} & {*RESPONSE}):
        warn(f"{label}: rows {index} and {index + 1} were taken as the header; see --header-row.")
        return index, joined(upper, names)
    if any(size(row) > 1 for row in rows[:k]) or size(names) == size(upper):
        warn(f"{label}: row {index + 1} was taken as the header; --header-row names another.")
    return index, names


def _first_wide_row(rows: Sequence[Row], indices: Sequence[int]) -> int:
    """Return the position of the first row below the titles, among the `rows` that have cells."""
    # Titles are narrower than most rows, and settings such as "Date:" end in a colon.
    sizes = sorted(map(size, rows))
    least = min(sizes[len(sizes) * 3 // 4], max(3, sizes[-1] // 2 + 1))
    # The column of row labels that pandas and R write has no name.
    wide = (k for k, row in enumerate(rows) if size(row) + (not row[0] and all(row[1:])) >= least)
    k = next((k for k in wide if not rows[k][0].endswith(":") or rows[k][-1].endswith(":")), 0)
    # A narrow row is the header all the same if data follow it.
    if k and size(rows[k - 1]) > 1 and any(map(_VALUE.fullmatch, rows[k])):
        k -= not _labels(rows[k], rows[k + 1 :])
    # A title or settings as wide as the table, such as "Operator,Ann", end at an empty row.
    j = next((j for j in range(k + 1, len(rows) - 1) if indices[j] > indices[j - 1] + 1), 0)
    are_settings = j == k + 1 or (j and size(rows[k]) == 2 and not value_columns(rows[k:j]))
    are_names = size(rows[j]) >= size(rows[k]) and _is_names(rows[j], rows[j + 1 :])
    return j if are_settings and are_names else k


def _labels(row: Row, below: Sequence[Row]) -> list[str]:
    """Return the cells that stand over a column of values and could not be one of them."""
    over = ((row[j], cells) for j, cells in value_columns(below).items() if j < len(row))
    return [
        cell
        for cell, cells in over
        if (cell.lower() not in GAPS and not _VALUE.fullmatch(cell) and cell not in cells)
        or (_PERIOD.fullmatch(cell) and 4 * size(map(_PERIOD.fullmatch, cells)) < len(cells))
    ]


def _is_names(row: Row, below: Sequence[Row]) -> bool:
    """Whether a row has labels over most of the columns of values, and they are no units."""
    filled = size([row[j] for j in value_columns(below) if j < len(row)])
    return 2 * len(_labels(row, below)) > filled and not _are_units(row)


def _are_units(row: Row) -> bool:
    return all(map(_UNIT.fullmatch, filter(None, row)))


def _is_second_row(upper: Row, lower: Row, data: Sequence[Row]) -> bool:
    """Whether the names are, or go on, in the `lower` row: `upper` is a title or names groups."""
    is_survey = any(word in lower and not any(word in row for row in data) for word in RESPONSE)
    words, names = " ".join(upper).split(), " ".join(lower).split()
    is_title = size(upper) <= 2 and len(words) > max(2, len(names)) and not _repeats(names)
    has_groups = any(b and not a for a, b in zip_longest(upper[1:], lower[1:])) or _repeats(upper)
    is_above_names = is_title or (has_groups and len(_labels(lower, data)) > 1)
    return is_survey or (is_above_names and _is_names(lower, data))


def _repeats(row: Row) -> bool:
    return len({*row} - {""}) < size(row)


def _describes(rows: Sequence[Row], *, units_only: bool) -> bool:
    """Whether the first of the `rows` holds units or questions, and not data with stray words."""
    row, labels = rows[0], _labels(rows[0], rows[1:])
    if any(_VALUE.fullmatch(cell) for cell in row if cell != "1"):
        return False
    if _are_units(row):
        return bool(labels) or (len(row) > 1 and not "".join(row).strip("-"))
    # Two short remarks, such as "not done" and "too low", may be a row of data.
    phrases = {label for label in labels if re.search(r"[{?]| .* | [A-Z(]", label)}
    asked = [cell for cell in row if cell.endswith("?")]
    are_texts = (
        len({*labels}) > 2
        or len(phrases) > 1
        or {*asked} & phrases
        or 2 * len(asked) > len(row) > 1
    )
    return bool(are_texts and not units_only) or (
        len(labels) > 1 and any(map(_UNIT.fullmatch, labels))
    )


def _refuse_values(row: Row, below: Sequence[Row], place: str) -> None:
    """Refuse a header that may be the first row of data. Years and even steps are names."""
    over = [row[j] for j in value_columns(below) if j < len(row) and row[j]]
    if not over or not all(map(_VALUE.fullmatch, over)) or 2 * len(_labels(row, below)) > len(over):
        return
    numbers = [float(cell) for cell in over if re.fullmatch(r"-?\d+(\.\d+)?", cell)]
    steps = {round(b - a, 6) for a, b in pairwise(numbers) if len(numbers) == len(over)}
    is_axis = len(steps) == 1 and min(steps) > 0 and (len(over) > 3 or over[0] == "0")
    if (
        {step > 0 for step in steps} in (set(), {True, False})
        or 0 in steps
        or not (is_axis or all(map(_PERIOD.fullmatch, over)))
    ):
        raise InputError(
            f"{place}: the header holds values ({listing(over, 3)}), not column names. Give the "
            "header's row with --header-row, or --header-row 0 if the file has none."
        )
