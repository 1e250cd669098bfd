"""Columns of words. Levels that differ only in how they were typed or saved are one level."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from unicodedata import normalize

import polars as pl

from surestat._core.checks import listing, name_key
from surestat._core.errors import warn
from surestat.files._types.column import TEXT_GAPS, TextColumn

# Na is sodium, and Nan a name.
_GAPS = {case(gap) for gap in TEXT_GAPS for case in (str.lower, str.upper, str.title)}
_GAPS = _GAPS - {"Na", "Nan"} | {"NaN", "N/a"}
_REGION = "^ *([A-Z]{2}|EMEA|APAC|APJC?|LATAM|MEA|MENA|ANZ|ROW)? *$"
_SHORT_WORDS = ("no", "ok", "on")
_MOST_LEVELS = 2000


def to_categories(cells: TextColumn, like: pl.Series | None) -> pl.Series:
    """Return the words without stray spaces, spelt as in the column `like` where it has them."""
    like = None if like is None else like.cast(pl.String)
    place = f"{cells.label}: column {cells.name!r}"
    are_regions = _are_regions(cells.text if like is None else like)
    text = cells.text.str.strip_chars()
    text = text.set(text.is_in(list(_GAPS - {"NA"} if are_regions else _GAPS)), None)
    if are_regions and (text == "NA").any():
        warn(f"{place} has 'NA' among codes, so it was read as a level. Leave a gap empty there.")
    text = text.str.normalize("NFC")
    text = _respelt(text, _merged_spellings(_levels(text), place))
    if like is None:
        return text
    return _respelt(text, _borrowed_spellings(_levels(text), _levels(like), place))


def _are_regions(text: pl.Series) -> bool:
    """Whether all cells are codes of places: among DE or EMEA, NA is Namibia or North America."""
    return all(part.str.contains(_REGION).all() for part in (text.head(9), text))


def _respelt(text: pl.Series, spellings: dict[str, str]) -> pl.Series:
    return text.replace(spellings) if spellings else text


def _levels(text: pl.Series) -> list[str]:
    """Return the distinct words, plainest spellings first, or none for names or free text."""
    if text.head(10 * _MOST_LEVELS).n_unique() > _MOST_LEVELS:
        return []
    levels = text.drop_nulls().unique().to_list()
    return sorted(levels, key=lambda level: (len(level.encode()), level.isupper(), level))


def _merged_spellings(levels: list[str], place: str) -> dict[str, str]:
    twins = [group for group in _groups(levels, _typed_key).values() if len(group) > 1]
    words = [group for group in twins if all(map(_is_word, group))]
    if words:
        warn(f"{place} has the spellings {listing(words[0])}, which were read as one level.")
    if codes := [group for group in twins if not all(map(_is_word, group))]:
        warn(f"{place} has the levels {listing(codes[0])}, which count as different.")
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
        warn(f"{place} has {level!r}, which was read as the other table's {spelling!r}.")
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
