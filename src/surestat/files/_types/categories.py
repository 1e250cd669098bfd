"""Columns of words. Levels that differ only in how they were typed or saved are one level."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from unicodedata import normalize

import polars as pl

from surestat._core.checks import listing, name_key
from surestat.files._types.column import TextColumn
from surestat.files._types.gaps import STANDARD_GAPS
from surestat.files._types.notes import note

# Na is sodium, and Nan and Nat are names. Among words, a failed formula hides no measurement.
_GAPS = {case(gap) for gap in STANDARD_GAPS - {"nat"} for case in (str.lower, str.upper, str.title)}
_GAPS = _GAPS - {"Na", "Nan"} | {"NaN", "N/a", "#N/A"}
_GAPS |= {"#DIV/0!", "#NAME?", "#NULL!", "#NUM!", "#REF!", "#VALUE!"}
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
        text = _respelt(text, _merged_spellings(_levels(text), column.title))
        text = _respelt(text, _borrowed_spellings(_levels(text), known, column.title))
        known = known or _levels(text)
        converted.append(text)
    return converted


def _are_places(levels: list[str]) -> bool:
    """Whether most levels are places: beside DE or Asia, NA is Namibia or North America."""
    others = {level for level in levels if level not in _GAPS}
    places = sum(re.match(_PLACE, level) is not None for level in others)
    return 2 * places > len(others) and "north america" not in map(str.lower, others)


def _respelt(text: pl.Series, spellings: dict[str, str]) -> pl.Series:
    return text.replace(spellings) if spellings else text


def _levels(text: pl.Series) -> list[str]:
    """Return the distinct words, plainest spellings first, or none for names or free text."""
    if text.head(2 * _MOST_LEVELS).n_unique() > _MOST_LEVELS:
        return []
    levels = text.drop_nulls().unique(maintain_order=True).head(10 * _MOST_LEVELS).to_list()
    return sorted(levels, key=lambda level: (len(level.encode()), level.isupper(), level))


def _merged_spellings(levels: list[str], place: str) -> dict[str, str]:
    twins = [group for group in _groups(levels, _typed_key).values() if len(group) > 1]
    words = [group for group in twins if all(map(_is_word, group))]
    if words:
        note(f"{place} has the spellings {listing(words[0])}, which were read as one level.")
    if codes := [group for group in twins if not all(map(_is_word, group))]:
        note(f"{place} has the levels {listing(codes[0])}, which count as different.")
    return {level: group[0] for group in words for level in group[1:]}


def _is_word(level: str) -> bool:
    """Whether letter case is mere style. In a code it may matter: Aa and aa are two genotypes."""
    is_long = sum(map(str.isalpha, level)) > 2 or level.lower() in _SHORT_WORDS
    return is_long and level in (level.lower(), level.upper(), level.title(), level.capitalize())


def _borrowed_spellings(levels: list[str], others: list[str], place: str) -> dict[str, str]:
    own, other = _groups(levels, _saved_key), _groups(others, _saved_key)
    pairs = ((own[key], other[key]) for key in own if key in other)
    borrowed = {a[0]: b[0] for a, b in pairs if len(a) == len(b) == 1 and a != b}
    if borrowed:
        level, spelling = next(iter(borrowed.items()))
        note(f"{place} has {level!r}, which was read as the other table's {spelling!r}.")
    return borrowed


def _groups(levels: Iterable[str], key: Callable[[str], str]) -> dict[str, list[str]]:
    groups = defaultdict(list)
    for level in levels:
        groups[key(level)].append(level)
    return groups


def _typed_key(level: str) -> str:
    return name_key(normalize("NFKC", level)).removesuffix(".")


def _saved_key(level: str) -> str:
    # A spreadsheet saves 007 as 7.
    if level.isdecimal():
        return level.lstrip("0")
    return _typed_key(level) if _is_word(level) else level
