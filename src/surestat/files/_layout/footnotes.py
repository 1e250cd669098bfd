"""Remarks below a table, which are no rows of data."""

import re
from collections.abc import Collection, Mapping, Sequence

from surestat.files._layout.header import Row, size, value_columns

MOST_FOOTNOTES = 50
_MARK = re.compile(
    r"(?i)((data )?source|(foot)?note|quelle|key)s?\b.{0,12}:|[*†‡©¹²³]+ ?\w.* |[(\[]\w[)\]] \w"
)


def first_footnote(
    tail: Mapping[int, Row], ragged: Collection[int], first_rows: Sequence[Row], names: Row
) -> int | None:
    """Return the number of the row where footnotes start, among the last rows that have cells.

    All the rows from there on are ragged, marked as notes, or filled in one cell only. That could
    still be data with gaps, so the first of them must also read as a remark.
    """
    data = first_rows[: (len(first_rows) + 1) // 2]
    values, start = value_columns(data), None
    for number in sorted(tail, reverse=True)[:-1]:
        row = tail[number]
        j, cell = next((j, cell) for j, cell in enumerate(row) if cell)
        above = [other[j] for other in data if j < len(other)]
        is_marked = _MARK.match(cell) and not any(map(_MARK.match, above))
        if size(row) > 1 and number not in ragged and not (is_marked and size(row) < len(names)):
            break
        words = len(re.findall(r"[^\W\d]{2,}", cell))
        usual = max((len(other.split()) for other in above), default=0)
        is_prose = words > 2 if j in values else words > usual + 3 and len(names) > 1
        is_apart = number - 1 not in tail and size(row) == 1 < len(names)
        is_outside = j >= len(names) or not names[j]
        if (
            is_marked
            or is_prose
            or (is_apart and (is_outside or words + (j in values or number in ragged) > 1))
        ):
            start = number
    return start
