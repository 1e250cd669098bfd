"""Columns of words. Levels that differ only in how they were typed or saved are one level."""

import re
from collections import Counter
from collections.abc import Sequence
from unicodedata import normalize

import polars as pl

from surestat._core.checks import name_key
from surestat.files._types.column import TextColumn
from surestat.files._types.notes import note

# Na is sodium, and Nan and Nat are names. Among words, a failed formula hides no measurement.
_GAPS = {
    *("", "na", "NA", "n/a", "N/a", "N/A", "nan", "NaN", "NAN", "null", "Null", "NULL", "<NA>"),
    *("\\N", "#N/A", "#DIV/0!", "#NAME?", "#NULL!", "#NUM!", "#REF!", "#VALUE!"),
}
_PLACE = (
    "^([A-Z]{2}|ROW|(?i:emea|apac|apjc?|latam|mea|mena|anz|eur|afr|oce|sam|asia.*|africa|europe"
    "|oceania|australia|antarctica|middle east|(south|latin) america))$"
)
_SHORT_WORDS = ("no", "ok", "on")
# Beyond this a column holds names or free text, whose spellings are left alone.
_MOST_LEVELS = 2000


def to_categories(columns: Sequence[TextColumn], like: pl.Series | None) -> list[pl.Series]:
    """Return each file's words without stray spaces, spelt as in `like` or in the first file."""
    texts = [column.text.str.strip_chars() for column in columns]
    known = [] if like is None else _levels(like.cast(pl.String))
    na_is_level = _are_places(known or [level for text in texts for level in _levels(text)])
    converted = []
    for column, text in zip(columns, texts, strict=True):
        if (gaps := text.is_in(list(_GAPS - {"NA"} if na_is_level else _GAPS))).any():
            text = text.set(gaps, None)
        if na_is_level and (text == "NA").any():
            note(
                f"{column.title} has 'NA' among codes of places, so it was read as a level. "
                "If it marks a gap, pass --missing NA."
            )
        if text.str.len_bytes().sum() > text.str.len_chars().sum():
            text = text.str.normalize("NFC")
        if spellings := _spellings(_levels(text), known, column.title):
            text = text.replace(spellings)
        known = known or _levels(text)
        converted.append(text)
    return converted


def _are_places(levels: list[str]) -> bool:
    """Whether most levels are places: beside DE or Asia, NA is Namibia or North America."""
    others = {level for level in levels if level not in _GAPS}
    places = sum(re.match(_PLACE, level) is not None for level in others)
    return 2 * places > len(others) and "north america" not in map(str.lower, others)


def _levels(text: pl.Series) -> list[str]:
    """Return the distinct words, plainest spellings first, or none for names or free text."""
    if text.head(2 * _MOST_LEVELS).n_unique() > _MOST_LEVELS:
        return []
    levels = text.drop_nulls().unique(maintain_order=True).head(10 * _MOST_LEVELS).to_list()
    return sorted(levels, key=lambda level: (len(level.encode()), level.isupper(), level))


def _spellings(levels: list[str], known: list[str], place: str) -> dict[str, str]:
    """Return the new spelling of each level that differs from an earlier one in style alone."""
    first = {_key(level): level for level in reversed([*known, *levels])}
    # A spreadsheet saves 007 as 7, but a file that has both means two things.
    counts = Counter(map(_key, levels)) | Counter(map(_key, known))
    free = (a for a in levels if not a.isdecimal() or counts[_key(a)] == 1)
    changed = {a: b for a in free if (b := first[_key(a)]) != a}
    for a, b in [*changed.items()][:1]:
        note(f"{place} has the spellings {b!r} and {a!r}, which were read as one level.")
    codes = {a.upper(): a for a in levels if a not in changed}
    for a in [a for a in levels if a not in changed and codes.get(a.upper(), a) != a][:1]:
        note(f"{place} has the levels {a!r} and {codes[a.upper()]!r}, which count as different.")
    return changed


def _key(level: str) -> str:
    """Return a word without its style. In a code, case may matter: Aa and aa are two genotypes."""
    # Letters that digits keep apart, as in N123AB, make no word.
    letters = max(sum(map(str.isalpha, part)) for part in re.split(r"\d+", level))
    is_long = letters > 2 or level.lower() in _SHORT_WORDS
    if is_long and level in (level.lower(), level.upper(), level.title(), level.capitalize()):
        return name_key(normalize("NFKC", level)).removesuffix(".")
    return level.lstrip("0") if level.isdecimal() else level
