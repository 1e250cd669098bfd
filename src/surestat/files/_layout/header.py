"""Finding the table among the first rows of a file: below titles, and above a row of units."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import dropwhile, pairwise, zip_longest
from unicodedata import normalize

from surestat._core.checks import listing
from surestat._core.errors import InputError, warn
from surestat.files._types.column import GAPS

Row = Sequence[str]

# Digits among punctuation: a number, date or time in any spelling.
_VALUE = re.compile(r"\W*\d[\d\W]*([eET][\d\W]+Z?)?")
_UNIT = re.compile(
    r"[(\[].*[)\]]|[^\d]*[°%µ²³€$£][^\d]*|(1|[A-Za-z]{1,4}\^?\d?)(/[A-Za-z]{1,3}\^?\d?)+|-+"
    r"|[GMkhdcmun]?(m\^?[23]?|g|s|V|A|Wh?|Ah|N|Nm|J|Pa|bar|Hz|[lL]|mol|cal|B|[oO]hms?)"
    r"|[KCFhd]|deg ?[CF]?|hrs?|yrs?|min|sec|pp[mb]|pcs|psi|[rb]pm|mmHg|mph|lbs?|oz|ft|in|ha"
    r"|USD|EUR|GBP|(?i:[ymd]{2,4}([-./][ymd]{2,4}){2}.*|hh:mm.*|kelvin|celsius|percent"
    r"|(second|minute|hour|day|week|month|year|cycle|count|unit|volt|degree|met(er|re)|gram)s?)"
)
_FIRST_COUNT = re.compile(r"0|(19|20)\d\d")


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
    filled = {i: row for i, row in enumerate(head) if any(row)}
    if not filled:
        raise InputError(f"{label} is empty.")
    if header_row == 0:
        return Header([str(j) for j in range(max(map(len, filled.values())))], 0)
    if header_row is not None and header_row - 1 not in filled:
        raise InputError(f"{label}: row {header_row} is empty, so it cannot be the --header-row.")
    index = _header_index(filled) if header_row is None else header_row - 1
    names = [normalize("NFC", " ".join(name.split())) for name in head[index]]
    below = [i for i in filled if i > index]
    data = [filled[i] for i in below]
    if header_row is None:
        _refuse_values_as_names(names, data, f"{label}, row {index + 1}")
        above = (row for i, row in filled.items() if i < index and not _is_remark(row))
        if any(_size(row) > 1 or (_size(names) == 1 and index - 1 in filled) for row in above):
            warn(f"{label}: row {index + 1} was taken as the header; --header-row names another.")
    if data and _is_units(data[0], data[1:]):
        units = listing(filter(None, data[0]))
        warn(f"{label}: row {below[0] + 1} ({units}) was taken as units and left out.")
        return Header(names, below[0] + 1)
    return Header(names, index + 1)


def _header_index(filled: dict[int, Row]) -> int:
    """Pass over titles, which are narrow, and over a row that groups the column names."""
    indices = [*dropwhile(lambda i: _is_remark(filled[i]), filled)] or [*filled]
    rows = [filled[i] for i in indices]
    counts = sorted(_size(row) for row in rows)
    least = min(counts[len(counts) * 3 // 4], max(3, counts[-1] // 2 + 1))
    # The column of row labels that pandas and R write has no name, and years are names too.
    wide = (k for k, row in enumerate(rows) if _size(row) + _lacks_only_first(row) >= least)
    k = next((k for k in wide if not rows[k][0].endswith(":") or rows[k][-1].endswith(":")), 0)
    k = next((j for j in range(k) if _names_values(rows[j], rows[j + 1 : k + 2])), k)
    while k + 2 < len(rows) and _words_over_values(rows[k + 1], rows[k + 2 :]):
        apart = indices[k + 1] > indices[k] + 1
        gives_way = apart or _is_title_of(rows[k], rows[k + 1])
        if _size(rows[k + 1]) + gives_way <= _size(rows[k]) or _is_all_units(rows[k + 1]):
            break
        k += 1
    # Settings as wide as the table, such as "Operator,Ann", end at an empty row.
    j = next((j for j in range(k + 2, len(rows) - 1) if indices[j] > indices[j - 1] + 1), 0)
    if j and _size(rows[j]) == _size(rows[k]) == 2 and not _value_columns(rows[k:j]):
        k = j if _words_over_values(rows[j], rows[j + 1 :]) else k
    return indices[k]


def _is_title_of(row: Row, header: Row) -> bool:
    """Whether a row as wide as a narrow table is a phrase, and the next one is distinct names."""
    words, names = " ".join(row).split(), " ".join(header).split()
    return _size(row) <= 2 and len(words) > max(2, len(names)) and len(set(names)) == len(names)


def _is_remark(row: Row) -> bool:
    return _size(row) == 1 and bool(re.match("sep=|#.*:", row[0]))


def _size(row: Row) -> int:
    return sum(map(bool, row))


def _lacks_only_first(row: Row) -> bool:
    return not row[0] and all(row[1:])


def _names_values(row: Row, below: Sequence[Row]) -> bool:
    """Whether a narrow row is a header all the same: only data lie between it and a wide row."""
    return _size(row) > 1 and _words_over_values(row, below[:1]) and all(map(_has_value, below))


def _has_value(row: Row) -> bool:
    return any(map(_VALUE.fullmatch, row))


def _value_columns(rows: Sequence[Row]) -> list[int]:
    """Return the positions of the columns that hold mostly numbers or dates."""
    columns = zip_longest(*rows, fillvalue="")
    present = ([cell for cell in column if cell.lower() not in GAPS] for column in columns)
    return [j for j, cells in enumerate(present) if _is_mostly_values(cells[:9])]


def _is_mostly_values(cells: Row) -> bool:
    return 2 * sum(bool(_VALUE.fullmatch(cell)) for cell in cells) > len(cells)


def _over_values(row: Row, below: Sequence[Row]) -> list[str]:
    return [row[j] for j in _value_columns(below) if j < len(row)]


def _words_over_values(row: Row, below: Sequence[Row]) -> bool:
    return not _has_value(row) and any(c.lower() not in GAPS for c in _over_values(row, below))


def _is_all_units(row: Row) -> bool:
    return all(_UNIT.fullmatch(cell) for cell in row if cell)


def _is_units(row: Row, below: Sequence[Row]) -> bool:
    """Whether the row under the header holds units, and not data with a stray word."""
    # A quantity without a dimension has the unit 1.
    if _has_value([cell for cell in row if cell != "1"]) or not any(
        over := _over_values(row, below)
    ):
        return False
    words = [cell for cell in over if cell.lower() not in GAPS]
    if _is_all_units(row):
        return bool(words) or (len(row) > 1 and not "".join(row).strip("-"))
    return len(words) > 1 and any(map(_UNIT.fullmatch, words))


def _refuse_values_as_names(names: Row, data: Sequence[Row], place: str) -> None:
    """Refuse a first row that looks like the rows below it, unless it counts, as years do."""
    over = [name for name in _over_values(names, data) if name]
    if not over or not all(map(_VALUE.fullmatch, over)):
        return
    if all(name.isdecimal() for name in over):
        steps = {int(b) - int(a) for a, b in pairwise(over)}
        if (
            len(steps) == 1
            and min(steps) > 0
            and (len(over) > 3 or _FIRST_COUNT.fullmatch(over[0]))
        ):
            return
    raise InputError(
        f"{place}: the header holds values ({listing(over, 3)}), not column names. Give the "
        "header's row with --header-row, or --header-row 0 if the file has none."
    )
