"""The words that stand for a missing value. All are compared in lower case."""

from collections import Counter
from collections.abc import Collection, Iterable
from contextlib import suppress
from functools import lru_cache

import polars as pl

from surestat._core.checks import listing
from surestat._core.errors import warn
from surestat.files._types.column import TextColumn

# What programs write. These are gaps in any column, and need no remark.
STANDARD_GAPS = frozenset({"", "na", "n/a", "nan", "null", "<na>", "\\n", "nat", "-nan"})
# Among numbers these may mean zero, so there the user is asked.
ZERO_OR_GAP = frozenset({"none", "nil"})
# Among words, and beside yes and no, these are answers in their own right.
ANSWERS = frozenset(
    {
        *("unknown", "unk", "not known", "don't know", "undefined", "tbd", "tba", "no answer"),
        *("not available", "unavailable", "not applicable", "not recorded", "not reported"),
        *("not stated", "not given", "not measured", "no data", "no value", "no response"),
        *("withheld", "suppressed", "redacted"),
    }
)
GAPS = (STANDARD_GAPS | ZERO_OR_GAP | ANSWERS).union(
    ("#n/a", "#na", "n.a.", "n.a", "n/k", "k.a.", "missing", "blank", "empty"),
    ("(na)", "(x)", "[x]", "(null)", "(blank)", "(missing)", "\N{HORIZONTAL ELLIPSIS}", ":"),
    (mark * count for mark in "-\N{EN DASH}\N{EM DASH}?.*_" for count in range(1, 5)),
)
SPREADSHEET_ERROR = r"^(#(DIV/0!|NAME\?|[A-Z_]{3,}!|#{3,})|Err:\d{3})$"


def is_word_of(text: pl.Series, words: Collection[str]) -> pl.Series:
    """Return which cells are one of the `words`, whatever their letter case and stray spaces."""
    return text.str.strip_chars().str.to_lowercase().is_in(_listed(frozenset(words)))


def without_gaps(text: pl.Series, gaps: Collection[str] = GAPS) -> pl.Series:
    """Return the cells without stray spaces, and with null for the words in `gaps`."""
    return text.str.strip_chars().set(is_word_of(text, gaps), None)


def without_missing(values: pl.Series, missing: Collection[str]) -> pl.Series:
    """Return text or numbers with null for the user's own marks of a gap, such as -999."""
    if missing and values.dtype == pl.String:
        return values.set(is_word_of(values, missing), None)
    for word in missing if values.dtype.is_numeric() else ():
        with suppress(ValueError):
            values = values.set(values == float(word), None)
    return values


@lru_cache(maxsize=16)
def _listed(words: frozenset[str]) -> pl.Series:
    # Polars takes longer to convert a list than to search a short column for it.
    return pl.Series([word.strip().lower() for word in words], dtype=pl.String).implode()


def report_gap_words(columns: Iterable[tuple[TextColumn, pl.Series]]) -> None:
    """Say how many cells of one file held a word and became gaps, given each column's values."""
    counts: Counter[str] = Counter()
    names = []
    for column, values in columns:
        if column.text.dtype == pl.String and values.null_count() > column.text.null_count():
            found = column.text.filter(values.is_null()).drop_nulls()
            words = without_gaps(found, STANDARD_GAPS).drop_nulls()
            counts.update(dict(words.alias("word").value_counts().sort("word").iter_rows()))
            names += [column.name] * (len(words) > 0)
    if counts:
        cells = "1 cell was" if counts.total() == 1 else f"{counts.total():,} cells were"
        warn(
            f"{column.files[0]}: {cells} read as missing, for holding {listing(counts)} in "
            f"column{'s' * (len(names) > 1)} {listing(names)}."
        )
