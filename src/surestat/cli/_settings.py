"""How stresses and their values are written on the command line."""

from collections.abc import Iterable, Mapping
from typing import Annotated, Any, Literal

from cyclopts import Parameter, validators

from surestat._core.checks import find_column
from surestat._core.errors import InputError

Family = Literal["loglogistic", "weibull", "lognormal", "exponential"]
Percent = Annotated[float, Parameter(validator=validators.Number(gt=0, lt=100))]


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
