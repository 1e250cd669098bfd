"""Numbers as they are written in sentences."""

import math

from surestat._core.reporting.summary import format_number


def written(number: float) -> str:
    """Write a number so that a reliability near 1 keeps its distance from 1."""
    if math.isinf(number):
        return "infinity"
    nines = int(-math.log10(1 - number)) if 0.9 < number < 1 else 0
    return format_number(number, max(4, nines + 2))
