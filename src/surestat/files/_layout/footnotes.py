"""Remarks below a table, which are no rows of data."""

import re
from collections.abc import Collection, Mapping, Sequence

from surestat.files._layout.header import size, value_columns
from surestat.files._layout.names import Row
from surestat.files._types.gaps import GAPS

MOST_FOOTNOTES = 50
_MARK = re.compile(
    r"(?i)((data )?source|(foot)?note|quelle|key)s?( ?\d+)? ?:|(copyright|downloaded|retrieved) "
    r"|([*†‡©¹²³]+|#|[(\[]\w[)\]]) \w|[*†‡©¹²³]+\w.* "
)
# A sentence, unlike a long name, ends in a stop or has three words in lower case.
_SENTENCE = re.compile(r"\.$|(\b[a-z]+\b.*?){3}")
_WORD = re.compile(r"[^\W\d]{2}")


def first_footnote(
    tail: Mapping[int, Row], ragged: Collection[int], first_rows: Sequence[Row], names: Row
) -> int | None:
    """Return the number of the row where footnotes start, among the last rows that have cells.

    No row from there on may look like data. A row with one cell could still be data with gaps,
    so the first of them must be marked, be prose, or be unlike its column and stand apart.
    """
    data = first_rows[: (len(first_rows) + 1) // 2]
    values, start = value_columns(data), None
    for number in sorted(tail, reverse=True)[:-1]:
        j, cell = next((j, cell) for j, cell in enumerate(tail[number]) if cell)
        above = [row[j] for row in data if j < len(row)]
        is_marked = _MARK.match(cell) and not any(map(_MARK.match, above))
        is_word = cell.lower() not in GAPS and _WORD.search(cell)
        is_misplaced = (j in values and is_word) or not any(names[j : j + 1])
        is_whole = size(tail[number]) > 1 and number not in ragged
        if is_whole and (size(tail[number]) > 2 or not (is_marked or is_misplaced)):
            break
        extra_words = len(cell.split()) - max((len(other.split()) for other in above), default=0)
        is_prose = extra_words > (0 if is_misplaced else 3) and (
            is_misplaced or number in ragged or _SENTENCE.search(cell[:500])
        )
        is_apart = number - 1 not in tail and (
            is_misplaced or extra_words > 0 or (is_word and number in ragged)
        )
        if is_marked or (len(names) > 1 and not is_whole and (is_prose or is_apart)):
            start = number
    return start
