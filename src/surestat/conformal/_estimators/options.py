"""Checks of the penalty options, and the guarantee that each way of tuning gives."""

from typing import Any

from surestat._core.checks import check_positive
from surestat._core.errors import InputError
from surestat._core.reporting.guarantee import Guarantee
from surestat.conformal._estimators.base import EXACT

UNPROVED = Guarantee(
    "none",
    "The penalty was tuned on the training rows alone, and no theorem covers that for this model. "
    "With few rows the sets cover less often than stated; alpha='auto' is exact.",
)


def check_setting(argument: str, value: Any, *words: str, allow_zero: bool = False) -> Any:
    """Return `value` if it is one of the `words`, or as a float if it is a positive number."""
    if not isinstance(value, str):
        return check_positive(argument, value, allow_zero=allow_zero)
    if value not in words:
        raise InputError(
            f"{argument} is {value!r}; give a number, {' or '.join(map(repr, words))}."
        )
    return value


def exact(scored: int, rows: int) -> Guarantee:
    """Return the finite-sample guarantee, and say how many of the `rows` went into tuning."""
    if scored == rows:
        return EXACT
    return Guarantee(
        EXACT.kind,
        f"{EXACT.statement} The tuning saw {rows - scored:,} random training rows, and the new row "
        f"is ranked among the other {scored:,}.",
    )
