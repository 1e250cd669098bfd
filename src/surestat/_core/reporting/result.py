"""What every result can do: print, render in a notebook, turn into JSON and plot."""

import dataclasses
import math
from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, ClassVar

from surestat._core.reporting.summary import Summary

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class Result(ABC):
    """Base of the results, each a ``dataclass(frozen=True, eq=False, repr=False)``.

    `to_dict` holds the public fields, and the properties that `_derived` names.
    """

    _derived: ClassVar[tuple[str, ...]] = ()

    @abstractmethod
    def summary(self) -> Summary:
        """Return the answer, its numbers and its guarantee."""

    @abstractmethod
    def plot(self) -> "Figure":
        """Draw the result and return the matplotlib figure."""

    def to_dict(self) -> dict[str, Any]:
        """Return the result as strict JSON data: infinities are text, and NaN is None."""
        return _public_fields(self) | {name: to_json(getattr(self, name)) for name in self._derived}

    def __repr__(self) -> str:
        return self.summary().text()

    def _repr_html_(self) -> str:
        return self.summary().html()


def to_json(value: Any) -> Any:
    """Convert results, dataclasses, arrays and containers to strict JSON data."""
    if isinstance(value, Result):
        return value.to_dict()
    if dataclasses.is_dataclass(value):
        return _public_fields(value)
    if isinstance(value, Mapping):
        return {_key(key): to_json(item) for key, item in value.items()}
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, list | tuple | range):
        return [to_json(item) for item in value]
    if isinstance(value, float) and not math.isfinite(value):
        return None if math.isnan(value) else str(value)
    return value if isinstance(value, str | int | float | None) else str(value)


def _public_fields(instance: Any) -> dict[str, Any]:
    names = (field.name for field in dataclasses.fields(instance))
    return {name: to_json(getattr(instance, name)) for name in names if not name.startswith("_")}


def _key(key: Any) -> str:
    return " ~ ".join(map(str, key)) if isinstance(key, tuple) else str(key)
