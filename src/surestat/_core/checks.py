"""Checks of options and names, made once at the door so that algorithms read as algorithms."""

import difflib
import math
from collections.abc import Collection, Hashable, Iterable
from numbers import Integral, Real
from typing import Any, SupportsInt, TypeVar

from surestat._core.errors import InputError

T = TypeVar("T")

MAX_BYTES = 8 * 2**30


def check_choice(argument: str, value: T, choices: Collection[Any]) -> T:
    """Return `value` if it is one of `choices`."""
    if not isinstance(value, Hashable) or value not in choices:
        options = ", ".join(map(repr, choices))
        raise InputError(f"{argument} is {value!r}; choose one of {options}.")
    return value


def check_count(argument: str, value: Any, *, least: int = 1, most: float = math.inf) -> int:
    """Return `value` as an int if it is a whole number from `least` to `most`."""
    if (
        isinstance(value, bool)
        or not isinstance(value, Integral)
        or not least <= int(value) <= most
    ):
        span = f"of at least {least}" if most == math.inf else f"from {least} to {most:,}"
        raise InputError(f"{argument} is {value!r}; give a whole number {span}.")
    return int(value)


def check_positive(argument: str, value: Any, *, allow_zero: bool = False) -> float:
    """Return `value` as a float if it is finite and above zero, or at zero where allowed."""
    if not _is_number(value) or not (0 < value < math.inf or (allow_zero and value == 0)):
        span = "of at least 0" if allow_zero else "above 0"
        raise InputError(f"{argument} is {value!r}; give a finite number {span}.")
    return float(value)


def check_probability(argument: str, value: Any) -> float:
    """Return `value` as a float if it lies strictly between 0 and 1."""
    if not _is_number(value) or not 0 < value < 1:
        raise InputError(
            f"{argument} is {value!r}; give a number strictly between 0 and 1, such as 0.9 for 90%."
        )
    return float(value)


def check_memory(request: str, needed_bytes: float, alternative: str) -> None:
    """Refuse a `request` that is too large, before anything is allocated for it."""
    if needed_bytes > MAX_BYTES:
        raise InputError(
            f"{request} needs about {needed_bytes / 2**30:,.0f} GB of memory, and the limit is "
            f"{MAX_BYTES / 2**30:.0f} GB. {alternative}"
        )


def name_key(name: Hashable) -> str:
    """Return what is left of a column name without its letter case and stray spaces."""
    return " ".join(str(name).split()).casefold()


def find_column(wanted: Hashable, names: Collection[T], source: str) -> T:
    """Return the one of `names` that is meant, whatever its letter case and stray spaces."""
    matches = [name for name in names if name == wanted] or [
        name for name in names if name_key(name) == name_key(wanted)
    ]
    if len(matches) == 1:
        return matches[0]
    if matches:
        raise InputError(
            f"In {source}, {wanted!r} could mean {listing(matches)}; spell it exactly."
        )
    by_key = {name_key(name): name for name in names}
    nearest = difflib.get_close_matches(name_key(wanted), by_key, n=1)
    advice = f"Did you mean {by_key[nearest[0]]!r}?" if nearest else f"It has {listing(names)}."
    raise InputError(f"There is no column {wanted!r} in {source}. {advice}")


def listing(items: Iterable[Any], most: int = 5) -> str:
    """Quote the first few `items` for a message, and count the rest."""
    quoted = [repr(item) for item in items]
    if len(quoted) > most:
        quoted[most:] = [f"{len(quoted) - most:,} more"]
    return " and ".join(filter(None, [", ".join(quoted[:-1]), *quoted[-1:]])) or "none"


def at_row(index: SupportsInt) -> str:
    """Name a row for a message, both as Python counts it and as a reader of the table does."""
    return f"at row index {int(index)} (data row {int(index) + 1})"


def _is_number(value: Any) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool)
