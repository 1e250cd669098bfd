"""What all the rows of one sample say about each column, in sums that add up."""

from dataclasses import dataclass, fields

import numpy as np

from surestat._core.types import Floats, Integers
from surestat.twosample._default.cells import LOCATION, RANK_FUNCTIONS

_ROWS_IN_ORDER = 1024


@dataclass(frozen=True)
class Profile:
    """Counts and moments of one sample.

    Attributes
    ----------
    counts : (numeric columns, cells)
        The rows in each cell.
    moments : (numeric columns, 2)
        The sum and the sum of squares of the standardised values.
    order : (5, numeric columns)
        From `profile_order`.
    levels : (text columns, codes)
        The rows with each code.
    """

    counts: Integers
    moments: Floats
    order: Floats
    levels: Floats

    def __add__(self, other: "Profile") -> "Profile":
        with np.errstate(over="ignore", invalid="ignore"):
            return Profile(*(getattr(self, f.name) + getattr(other, f.name) for f in fields(self)))


def profile_order(ranks: Integers) -> Floats:
    """Describe how neighbouring rows relate, in the first rows of a block of (columns, rows) ranks.

    Returns the sum of squares, the sum of the products of neighbours, the sum of the squares of
    those products, and the numbers of steps up and down.
    """
    u = RANK_FUNCTIONS[:, LOCATION].take(ranks[:, :_ROWS_IN_ORDER])
    steps = u[:, 1:] - u[:, :-1]
    u -= u.sum(axis=1, keepdims=True) / max(u.shape[1], 1)
    products = u[:, 1:] * u[:, :-1]
    terms = (u * u, products, products * products, steps > 0, steps < 0)
    return np.array([term.sum(axis=1) for term in terms], float)
