"""Numbers as people write them: with either decimal mark, thousands separators, signs and symbols.

``1.500`` is one and a half or fifteen hundred. The rest of its column decides, then the rest of
the file, then the user. Where none of them does, it is refused.
"""

import re
from collections.abc import Iterable, Sequence
from itertools import islice

import polars as pl

from surestat.files._types.column import DecimalMarks, TextColumn
from surestat.files._types.gaps import GAPS, STANDARD_GAPS

_OTHER = {".": ",", ",": "."}
_EITHER_WAY = r"^[-+]?[1-9][0-9]{0,2}[.,][0-9]{3}$"
_SYMBOL = r"[%$€£¥]"
# A number with a unit behind it, or with a currency or a spreadsheet's apostrophe before it.
QUANTITY = r"^[-+]?[0-9][0-9.,]* ?([^\d\s.,-]\D{0,9})$|^('|[A-Z]{3} )[-+]?[0-9,.]*[.,][0-9]+$"
_INFINITY = r"(?i)^[-+]?(inf|infinity|∞)$"


def _spelling(mark: str) -> str:
    # One separator throughout, or 1 200,125 would pass for a million.
    grouped = "|".join(rf"[1-9][0-9]{{0,2}}([{s}][0-9]{{3}})+" for s in (_OTHER[mark], " ", "'"))
    grouped += "|[1-9][0-9]?(,[0-9]{2})+,[0-9]{3}" * (mark == ".")  # lakhs and crores
    fraction = rf"[{mark}][0-9]"
    return rf"^[-+]?(({grouped}|[0-9]+)({fraction}*)?|{fraction}+)([eE][-+]?[0-9]+)?$"


_SPELLINGS = {mark: re.compile(_spelling(mark)) for mark in _OTHER}
_PLAIN = {mark: re.compile(rf"-?[0-9]+([{mark}][0-9]+)?([eE][-+]?[0-9]+)?") for mark in _OTHER}
# Enough cells to show the mark, and few enough to be checked in Python.
_MOST_WITNESSES = 2000


def seen_mark(cells: Iterable[str]) -> str | None:
    """Return the decimal mark, if the numbers among `cells` show exactly one."""
    point, comma = _SPELLINGS["."].match, _SPELLINGS[","].match
    marked = islice((cell for cell in cells if "." in cell or "," in cell), _MOST_WITNESSES)
    sides = {bool(point(cell)) - bool(comma(cell)) for cell in marked} - {0}
    return None if len(sides) != 1 else "." if 1 in sides else ","


def plain_mark(first_cells: Sequence[str], marks: DecimalMarks) -> str | None:
    """Return the decimal mark of a column whose first cells leave no doubt and need no cleaning."""
    mark = seen_mark(first_cells)
    if mark is None and first_cells and all(str(marks.likeliest) in cell for cell in first_cells):
        mark = marks.likeliest
    return mark if mark and all(map(_PLAIN[mark].fullmatch, first_cells)) else None


def to_plain_numbers(text: pl.Series, marks: DecimalMarks) -> pl.Series | None:
    """Return a column of bare numbers and gaps by a single cast, or None for any other column."""
    first = [cell for cell in text.drop_nulls().head(12) if cell.lower() not in GAPS]
    mark = plain_mark(first, marks)
    if not mark and not all(cell.lstrip("-").isdecimal() for cell in first):
        return None
    if mark == "," and text.str.contains(".", literal=True).any():
        return None
    digits = text.str.replace(",", ".", literal=True) if mark == "," else text
    numbers = digits.cast(pl.Float64 if mark else pl.Int64, strict=False)
    if numbers.count() < text.count():
        others = text.filter(numbers.is_null()).drop_nulls()
        if not others.str.to_lowercase().is_in(list(STANDARD_GAPS)).all():
            return None
    return numbers if numbers.count() else None


def is_number(text: pl.Series) -> pl.Series:
    """Return which cells are numbers with one decimal mark or the other."""
    patterns = [_INFINITY, *(spelling.pattern for spelling in _SPELLINGS.values())]
    return _bare(text).str.contains("|".join(f"(?:{pattern})" for pattern in patterns))


def to_numbers(cells: TextColumn) -> pl.Series:
    """Return the cells as numbers, with null for a cell that is none."""
    if (plain := to_plain_numbers(cells.text, cells.marks)) is not None:
        return plain
    text = _bare(cells.text)
    mark = _decimal_mark(cells, text, cells.marks)
    digits = text.str.replace_all(f"[{_OTHER[mark]} ']", "").str.replace(",", ".", literal=True)
    digits = digits.set(~text.str.contains(f"{_SPELLINGS[mark].pattern}|{_INFINITY}"), None)
    if _only_symbol(cells, digits) == "%":
        return (digits + "e-2").cast(pl.Float64, strict=False)
    whole = digits.cast(pl.Int64, strict=False)
    return whole if whole.count() == digits.count() else digits.cast(pl.Float64, strict=False)


def common_unit(text: pl.Series) -> str:
    """Return the one unit that the cells carry, or "" if they have none or several."""
    found = units(text).unique()
    return found[0] if len(found) == 1 else ""


def units(text: pl.Series) -> pl.Series:
    """Return the unit of each cell that has one."""
    groups = text.str.extract_groups(QUANTITY).struct.unnest()
    return groups.select(pl.coalesce(pl.all())).to_series().drop_nulls()


def _bare(text: pl.Series) -> pl.Series:
    """Drop currency and percent signs, and write every minus as a leading hyphen."""
    # Not NFKC as a whole, which would turn 10² into 102.
    plain = {chr(ord(c) + 0xFEE0): c for c in "0123456789.,+-%"} | dict.fromkeys("\xa0\u202f", " ")
    plain |= {"\N{MINUS SIGN}": "-", "\N{THIN SPACE}": " ", "\N{RIGHT SINGLE QUOTATION MARK}": "'"}
    return (
        text.str.replace_many(plain)
        .str.replace(rf"^([-+(]?){_SYMBOL} ?| ?{_SYMBOL}(\)?)$", "${1}${2}")
        .str.replace(r"^\((.+)\)$|^([^-]+)-$", "-${1}${2}")
    )


def _only_symbol(cells: TextColumn, digits: pl.Series) -> str | None:
    symbols = cells.text.str.extract(f"({_SYMBOL})").fill_null("")
    # Zero is zero in any unit, and is often left bare.
    counts = digits.str.contains("[1-9]")
    usual = next(iter(symbols.filter(counts).mode().sort()), "")
    cells.refuse(
        counts & (symbols != usual),
        "has another unit than the rest of its column. To read the cell as a gap, name it with "
        f"--missing; to read the column as categories, pass --text {cells.name!r}.",
    )
    return usual or None


def _decimal_mark(cells: TextColumn, text: pl.Series, marks: DecimalMarks) -> str:
    point, comma = (text.str.contains(_SPELLINGS[mark].pattern) for mark in ".,")
    shows = {".": (point & ~comma).sum(), ",": (comma & ~point).sum()}
    shown = max(shows, key=shows.__getitem__) if any(shows.values()) else None
    mark = shown or marks.likeliest
    either_way = text.str.contains(_EITHER_WAY)
    doubtful = either_way if mark is None else _out_of_place(text, either_way, mark)
    if doubtful.any() and marks.given is not None:
        return shown or marks.given
    cells.refuse(
        doubtful,
        "is ambiguous: its mark may set off decimals or thousands. Name the decimal mark with "
        "--decimal point or --decimal comma.",
    )
    return mark or "."


def _out_of_place(text: pl.Series, either_way: pl.Series, mark: str) -> pl.Series:
    """Return the cells that, read with `mark`, no program would have written beside the others."""
    has_mark, has_other = (text.str.contains(m, literal=True) for m in (mark, _OTHER[mark]))
    if (has_mark & ~either_way).any():
        # 1,500 among 2.5 and 3.75 may be a slip of the finger, but not beside 1,234.5.
        return either_way & has_other & (not (has_other & ~either_way).any())
    # Whatever wrote 1.500 for one and a half would not write 980 without its decimals.
    has_whole = text.str.contains(r"^[-+]?[1-9][0-9]{0,2}$").any()
    return either_way & has_mark & text.str.ends_with("0") & has_whole
