"""Estimates of life or reliability, with their confidence bounds."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from surestat._core.reporting.guarantee import Guarantee
from surestat._core.reporting.result import Result, to_json
from surestat._core.reporting.summary import Summary, Table
from surestat.lifetest._inference.settings import METHODS, Side
from surestat.lifetest._input.durations import show_time
from surestat.lifetest._input.stress import describe
from surestat.lifetest._report.wording import written

if TYPE_CHECKING:
    import polars as pl
    from matplotlib.figure import Figure


@dataclass(frozen=True, eq=False, repr=False)
class Estimate(Result):
    """A quantity at the condition `at`, between `low` and `high`.

    Attributes
    ----------
    value, low, high
        A side that was not asked for, or that the data cannot bound, is the end of the quantity's
        range: 0, infinity, or 1 for a reliability. If the table's times were durations, a life is
        a `datetime.timedelta`, and `to_dict` gives it as a number in `unit`.
    remark
        Why a bound that was asked for is missing, or is not an ordinary one.
    set_by
        The model that set each bound that was asked for, under ``"low"`` and ``"high"``.
    extrapolation
        How the answer lies beyond the ages or stresses tested, if it does.
    objection
        How the data contradict the model, if they do.
    """

    quantity: str
    at: dict[Any, Any]
    _numbers: tuple[float, float, float]
    unit: str | None
    confidence_level: float
    side: Side
    method: str
    remark: str
    set_by: dict[str, str]
    extrapolation: str
    objection: str
    guarantee: Guarantee

    @property
    def value(self) -> Any:
        """The estimate."""
        return show_time(self._numbers[0], self.unit)

    @property
    def low(self) -> Any:
        """The lower bound."""
        return show_time(self._numbers[1], self.unit)

    @property
    def high(self) -> Any:
        """The upper bound."""
        return show_time(self._numbers[2], self.unit)

    def numbers(self) -> dict[str, float]:
        """Return `value`, `low` and `high` as plain numbers, in `unit` if there is one."""
        return dict(zip(("value", "low", "high"), self._numbers, strict=True))

    def to_dict(self) -> dict[str, Any]:
        """Return the estimate as strict JSON data."""
        return {"quantity": self.quantity} | to_json(self.numbers()) | super().to_dict()

    def sentence(self) -> str:
        """Return the quantity, its estimate and its bounds as a sentence."""
        opening = f"At {describe(self.at)}, the" if self.at else "The"
        return f"{opening} {self.quantity} is {self.in_words()}."

    def in_words(self) -> str:
        """Return the estimate and its bounds."""
        unit = f" {self.unit}" if self.unit else ""
        value, low, high = (written(n) + unit * math.isfinite(n) for n in self._numbers)
        if self.side == "lower" and self._numbers[1] == 0 < self._numbers[0]:
            return f"{value}, but these data support no lower bound"
        bounds = {"lower": f"at least {low}", "upper": f"at most {high}"}
        bounded = bounds.get(self.side, f"between {low} and {high}")
        level = f"{100 * self.confidence_level:g}%"
        if self.method == "exact":  # Without failures there is no estimate.
            return f"{bounded} with {level} confidence"
        return f"{value}, and with {level} confidence {bounded}"

    def sources(self) -> str:
        """Say which model set each bound."""
        names = {"low": "lower", "high": "upper"}
        return " ".join(f"The {names[s]} bound is set by the {m}." for s, m in self.set_by.items())

    def summary(self) -> Summary:
        """Return the estimate, its bounds and their method."""
        objection = self.objection and f"{self.objection[0].upper()}{self.objection[1:]}."
        answer = " ".join(filter(None, [objection, self.sentence(), self.extrapolation]))
        notes = [self.sources(), f"The bounds come from {METHODS[self.method]}.", self.remark]
        return Summary(
            f"The {self.quantity}", answer, self.guarantee, notes=[" ".join(filter(None, notes))]
        )

    def plot(self) -> "Figure":
        """Draw the estimate and its bounds on a line."""
        from surestat.lifetest._report.plots import plot_estimates

        return plot_estimates([_for_plot(self)], self.confidence_level)


@dataclass(frozen=True, eq=False, repr=False)
class Estimates(Result):
    """A table of estimates. It is a sequence of `Estimate`, and each bound holds on its own."""

    rows: list[Estimate]

    _derived = ("guarantee",)

    def __len__(self) -> int:
        return len(self.rows)

    def __iter__(self) -> Iterator[Estimate]:
        return iter(self.rows)

    def __getitem__(self, position: int) -> Estimate:
        return self.rows[position]

    @property
    def value(self) -> np.ndarray:
        """The estimates."""
        return np.array([row.value for row in self.rows])

    @property
    def low(self) -> np.ndarray:
        """The lower bounds."""
        return np.array([row.low for row in self.rows])

    @property
    def high(self) -> np.ndarray:
        """The upper bounds."""
        return np.array([row.high for row in self.rows])

    @property
    def guarantee(self) -> Guarantee:
        """What each bound promises: the statement with the most premises."""
        return max((row.guarantee for row in self.rows), key=lambda g: len(g.statement))

    def to_frame(self) -> "pl.DataFrame":
        """Return a polars frame with a row for each estimate, and a column for each stress."""
        import polars as pl

        return pl.DataFrame(
            [
                {"quantity": row.quantity}
                | {str(name): value for name, value in row.at.items()}
                | row.numbers()
                | {"unit": row.unit, "set_by": "; ".join(row.set_by.values())}
                for row in self.rows
            ],
            infer_schema_length=None,
        )

    def table(self, title: str) -> Table:
        """Return the rows for a summary, with the stresses only if they differ."""
        first = self.rows[0]
        conditions = [row.at for row in self.rows if row.at]
        stresses = list(conditions[0]) if any(at != conditions[0] for at in conditions) else []
        sourced = any(row.set_by for row in self.rows)
        header = ["quantity", *map(str, stresses), "estimate", *bound_names(first)]
        rows = [
            [
                row.quantity + (f", {row.unit}" if row.unit else ""),
                *(row.at.get(name) for name in stresses),
                *table_numbers(row),
                *["; ".join(dict.fromkeys(row.set_by.values()))] * sourced,
            ]
            for row in self.rows
        ]
        return Table(title, header + ["set by"] * sourced, rows)

    def summary(self) -> Summary:
        """Return the table, with the first estimate as a sentence."""
        first = self.rows[0].summary()
        notes = dict.fromkeys(
            text for row in self.rows[1:] for text in (row.remark, row.extrapolation)
        )
        notes.pop(self.rows[0].extrapolation, None)
        methods = f"The bounds come from {METHODS[self.rows[0].method]}, and each holds on its own."
        return Summary(
            "Estimates",
            first.answer,
            self.guarantee,
            [self.table("Estimates")],
            [methods, *filter(None, notes)],
        )

    def plot(self) -> "Figure":
        """Draw each estimate and its bounds on a line."""
        from surestat.lifetest._report.plots import plot_estimates

        return plot_estimates(list(map(_for_plot, self.rows)), self.rows[0].confidence_level)


def bound_names(estimate: Estimate) -> list[str]:
    """Return the headings of an estimate's bounds."""
    sides = ("lower", "upper") if estimate.side == "two-sided" else (estimate.side,)
    return [f"{100 * estimate.confidence_level:g}% {side}" for side in sides]


def table_numbers(estimate: Estimate) -> list[Any]:
    """Return the estimate and the bounds that were asked for, as cells of a table."""
    value, low, high = estimate.numbers().values()
    numbers = [value, *{"lower": [low], "upper": [high]}.get(estimate.side, [low, high])]
    return [written(number) if 0.99 < number < 1 else number for number in numbers]


def _for_plot(estimate: Estimate) -> tuple[str, float, float, float]:
    unit = f", {estimate.unit}" if estimate.unit else ""
    value, low, high = estimate.numbers().values()
    return f"{estimate.quantity}{describe(estimate.at, ' at ')}{unit}", value, low, high
