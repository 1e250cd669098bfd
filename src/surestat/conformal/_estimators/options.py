"""Checks of the penalty options, and the guarantee that each way of tuning gives."""

from typing import Any

from surestat._core.checks import check_positive
from surestat._core.errors import InputError
from surestat._core.reporting.guarantee import Guarantee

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
