"""How stresses and their values are written on the command line."""

import datetime
import itertools
import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Annotated, Any, Literal

from cyclopts import Parameter, validators

from surestat._core.checks import find_column
from surestat._core.errors import InputError

Family = Literal["loglogistic", "weibull", "lognormal", "exponential"]
Percent = Annotated[float, Parameter(validator=validators.Number(gt=0, lt=100))]

# 8,000 or 2,500 is more likely one number than a list.
_THOUSANDS = re.compile(r"\d,0\d\d\b|^\d,\d{3}$")
_HOURS = {
    **dict.fromkeys(("s", "sec", "second"), 1 / 3600),
    **dict.fromkeys(("min", "minute"), 1 / 60),
    **dict.fromkeys(("h", "hr", "hour"), 1.0),
    **dict.fromkeys(("d", "day"), 24.0),
    **dict.fromkeys(("w", "week"), 7 * 24.0),
    **dict.fromkeys(("y", "yr", "year"), 365.25 * 24),
}


def pairs(option: str, texts: Iterable[str], separator: str, example: str) -> dict[str, str]:
    """Split each NAME<separator>VALUE at its last separator."""
    found = {}
    for text in texts:
        name, _, value = (part.strip() for part in text.rpartition(separator))
        if not (name and value):
            raise InputError(f"{option} is {text!r}; write it like {example}.")
        if name in found:
            raise InputError(f"{option} names {name!r} twice; give it once.")
        found[name] = value
    return found


def laws(texts: Iterable[str]) -> dict[str, str]:
    """Read the values of --stress."""
    return pairs("--stress", texts, ":", "celsius:arrhenius-C")


def condition(option: str, texts: Iterable[str], stress: Mapping[str, str]) -> dict[str, Any]:
    """Read settings such as celsius=25."""
    given = pairs(option, texts, "=", "celsius=25")
    return {name: setting(name, text, stress) for name, text in given.items()}


def conditions(
    option: str, texts: Iterable[str], stress: Mapping[str, str]
) -> list[dict[str, Any]]:
    """Read settings such as celsius=25,55, or a repeated name, as every combination of values."""
    values: dict[str, list[Any]] = {}
    for text in texts:
        ((name, given),) = pairs(option, [text], "=", "celsius=25").items()
        name = find_column(name, stress, "--stress")
        # The level of a category may itself hold a comma.
        parts = [given] if stress[name] == "category" else listed([given])
        values.setdefault(name, []).extend(setting(name, part, stress) for part in parts)
    return [dict(zip(values, each, strict=True)) for each in itertools.product(*values.values())]


def listed(texts: Sequence[str]) -> list[str]:
    """Split the values of a repeated option at commas."""
    for text in texts:
        if _THOUSANDS.search(text):
            raise InputError(
                f"{text!r} could be one number or a list. Write numbers without separators, and a "
                "list with a space after each comma or by repeating the option."
            )
    return [part.strip() for text in texts for part in text.split(",")]


def share(text: str) -> float:
    """Read one value of --percent."""
    percent = number_or_word(text)
    if isinstance(percent, str) or not 0 < percent < 100:
        raise InputError(f"--percent is {text}; give a number between 0 and 100.")
    return percent / 100


def time(text: str) -> Any:
    """Read a time, which is a duration if it has a unit: 30 days, 500h."""
    parts = re.fullmatch(r"(\d*\.?\d+)\s*([a-z]+?)s?", text.lower())
    if not parts or parts[2] not in _HOURS:
        return number_or_word(text)
    return datetime.timedelta(hours=float(parts[1]) * _HOURS[parts[2]])


def setting(name: str, text: str, stress: Mapping[str, str]) -> float | str:
    """Read one value of a stress. The level of a category stays text."""
    is_category = stress[find_column(name, stress, "--stress")] == "category"
    return text.strip() if is_category else number_or_word(text)


def number_or_word(text: str) -> Any:
    """Return a number if the text is one. The library checks the rest, and words its refusals."""
    try:
        return float(text)
    except ValueError:
        return text
