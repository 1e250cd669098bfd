"""Stress laws: from a column in the user's unit to the columns in which log life is linear."""

import math
import re
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from surestat._core.checks import check_choice, check_positive, find_column, listing, name_key
from surestat._core.errors import InputError
from surestat._core.reporting.summary import format_number
from surestat._core.types import Floats

Condition = Mapping[Any, Any]

# The reciprocal of Boltzmann's constant.
_KELVIN_PER_EV = 11604.518
# Just below -65 °C, the coldest storage in the usual standards. Lower "kelvin" are Celsius.
_COLDEST_KELVIN = 205.0
_UNIT_IN_NAME = {
    unit: re.compile(rf"{word}|(°|deg(rees?)?)[\W_]?{unit}\b|[_.(\[ ]{unit}[)\]]?$", re.IGNORECASE)
    for unit, word in {"C": "celsius", "F": "fahrenheit", "K": "kelvin"}.items()
}
_UNIT_OF_LAW = {"arrhenius-C": "C", "arrhenius-F": "F", "arrhenius-K": "K", "reciprocal": "K"}

ACTIVATION_ENERGY = "activation energy in eV"


class Law(NamedTuple):
    """A transform, the value above which it is defined, and that requirement in words.

    `parameter` is the physical name of the slope of log life on the transform, times `sign`.
    """

    transform: Callable[[Floats], Floats]
    floor: float
    requirement: str
    parameter: str = "slope of log life"
    sign: float = 1.0


def _temperature(zero: float, unit: str, per_kelvin: float = 1.0) -> Law:
    return Law(
        lambda degrees: _KELVIN_PER_EV * per_kelvin / (degrees - zero),
        zero,
        f"a temperature above absolute zero ({zero:g} {unit})",
        ACTIVATION_ENERGY,
    )


LAWS = {
    "arrhenius-C": _temperature(-273.15, "°C"),
    "arrhenius-K": _temperature(0.0, "K"),
    "arrhenius-F": _temperature(-459.67, "°F", 1.8),
    "reciprocal": Law(np.reciprocal, 0.0, "a number above 0 (a temperature in kelvin)"),
    "power": Law(np.log, 0.0, "a number above 0", "inverse power exponent", -1.0),
    "linear": Law(np.positive, -math.inf, "a finite number"),
    "category": Law(np.positive, -math.inf, "a level"),
}


@dataclass(frozen=True)
class Stress:
    """A stress column and its law. The values of a category are positions in `levels`.

    A stress whose `slope` is known shifts log life by a known amount, and has no coefficient.
    """

    name: Hashable
    law: str
    levels: tuple[Any, ...] = ()
    slope: float | None = None

    @property
    def labels(self) -> list[str]:
        """Name the columns that `encode` gives. A category's first level is the baseline."""
        if self.law == "category":
            return [f"{self.name}={level}" for level in self.levels[1:]]
        return [str(self.name)] if self.slope is None else []

    def encode(self, values: Floats) -> Floats:
        """Return the (columns, rows) covariates for values of shape (rows,)."""
        if self.law == "category":
            return np.equal.outer(np.arange(1, len(self.levels)), values).astype(float)
        return LAWS[self.law].transform(values)[None]

    def known_effect(self, values: Floats) -> Floats | float:
        """Return what a known slope adds to log life."""
        return 0.0 if self.slope is None else self.slope * LAWS[self.law].transform(values)

    def check_temperature_unit(self, values: Floats | float) -> None:
        """Refuse temperatures that are plainly in another unit than the law's."""
        if not (unit := _UNIT_OF_LAW.get(self.law)):
            return
        lowest = np.min(values)
        if self.law == "arrhenius-K" and lowest < _COLDEST_KELVIN:
            raise InputError(
                f"The stress {self.name!r} is {lowest:g}, which in kelvin is {lowest - 273.15:.0f} "
                "°C. For degrees Celsius, the law is 'arrhenius-C'. If it really is that cold, "
                "convert the column to Celsius."
            )
        named = {u for u, pattern in _UNIT_IN_NAME.items() if pattern.search(str(self.name))}
        # A column that is too cold for kelvin was converted and kept its name.
        if unit not in named and named - ({"K"} if lowest < _COLDEST_KELVIN else set()):
            raise InputError(
                f"The name of the stress {self.name!r} gives another unit than its law, "
                f"{self.law!r}. Choose the law for its unit, or rename the column."
            )

    def value_of(self, given: Any) -> float:
        """Check one setting that a user gave, and return it as the column would hold it."""
        if self.law == "category":
            return self._position_of(given)
        law = LAWS[self.law]
        if not isinstance(given, Real) or not law.floor < float(given) < math.inf:
            raise InputError(f"The stress {self.name!r} is {given!r}; give {law.requirement}.")
        if self.law == "arrhenius-K":
            self.check_temperature_unit(float(given))
        return float(given)

    def shown(self, value: float) -> Any:
        """Return a value as the user knows it."""
        return self.levels[int(value)] if self.law == "category" else float(value)

    def _position_of(self, given: Any) -> int:
        if given in self.levels:
            return self.levels.index(given)
        alike = [i for i, level in enumerate(self.levels) if name_key(level) == name_key(given)]
        if len(alike) != 1:
            raise InputError(
                f"The stress {self.name!r} is {given!r}, which was not tested; "
                f"its levels are {listing(self.levels)}."
            )
        return alike[0]


def check_laws(stress: Mapping[Any, str] | None) -> Mapping[Any, str]:
    """Return the mapping from columns to laws, if every law is known."""
    if stress is None:
        return {}
    if not isinstance(stress, Mapping):
        raise InputError(
            f"stress is {stress!r}; give each column's law, as in {{'celsius': 'arrhenius-C'}}."
        )
    for name, law in stress.items():
        if name == "intercept":
            raise InputError("A stress column is called 'intercept', like a parameter; rename it.")
        if not (isinstance(law, str) and law in LAWS):
            if name_key(law) == "arrhenius":
                raise InputError(
                    f"State the temperature unit of {name!r}: the law is 'arrhenius-C', "
                    "'arrhenius-K' or 'arrhenius-F'."
                )
            check_choice(f"The law of {name!r}", law, LAWS)
    return stress


def with_known_slopes(
    stresses: tuple[Stress, ...], fixed: Mapping[Any, float] | None
) -> tuple[Stress, ...]:
    """Return the stresses with the physical parameters in `fixed` taken as known."""
    if fixed is None:
        return stresses
    if not isinstance(fixed, Mapping):
        raise InputError(f"fixed is {fixed!r}; give values by stress, as in {{'celsius': 0.7}}.")
    by_name = {stress.name: stress for stress in stresses}
    for given, value in fixed.items():
        stress = by_name[find_column(given, by_name, "the model's stresses")]
        law = LAWS[stress.law]
        if stress.law == "category":
            raise InputError(f"The stress {given!r} is a category, which has no one slope to fix.")
        if stress.law != "linear":
            check_positive(f"The {law.parameter} of {given!r}", value, allow_zero=True)
        elif not isinstance(value, Real) or not math.isfinite(value):
            raise InputError(f"The slope of {given!r} is {value!r}; give a finite number.")
        by_name[stress.name] = replace(stress, slope=law.sign * float(value))
    return tuple(by_name.values())


def read_condition(stresses: Sequence[Stress], given: Condition | None, argument: str) -> Floats:
    """Return one value per stress from a mapping such as ``{"celsius": 25}``."""
    names = [stress.name for stress in stresses]
    if not isinstance(given := {} if given is None else given, Mapping):
        raise InputError(f"{argument} is {given!r}; give a value for each stress, by name.")
    named = {find_column(name, names, "the model's stresses"): given[name] for name in given}
    if missing := [name for name in names if name not in named]:
        raise InputError(f"{argument} lacks {listing(missing)}; give a value for every stress.")
    return np.array([stress.value_of(named[stress.name]) for stress in stresses], dtype=float)


def show_condition(stresses: Sequence[Stress], values: Floats) -> dict[Any, Any]:
    """Return the mapping that `read_condition` would turn into `values`."""
    return {stress.name: stress.shown(v) for stress, v in zip(stresses, values, strict=True)}


def describe(condition: Condition, before: str = "") -> str:
    """Write a condition for a sentence. Without stresses there is nothing to say."""
    settings = (
        f"{name} = {format_number(value, 6) if isinstance(value, float) else value}"
        for name, value in condition.items()
    )
    return before + ", ".join(settings) if condition else ""
