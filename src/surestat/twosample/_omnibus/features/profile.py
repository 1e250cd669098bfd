"""What all the rows of one sample say about each column, in sums that add up."""

from dataclasses import dataclass, fields

import numpy as np

from surestat._core.types import Floats, Integers


@dataclass(frozen=True)
class Profile:
    """Counts and moments of one sample.

    Attributes
    ----------
    counts : (numeric columns, cells)
        The rows in each cell.
    moments : (numeric columns, 2)
        The sum and the sum of squares of the standardised values.
    levels : (text columns, codes)
        The rows with each code.
    """

    counts: Integers
    moments: Floats
    levels: Floats

    def __add__(self, other: "Profile") -> "Profile":
        with np.errstate(over="ignore", invalid="ignore"):
            return Profile(*(getattr(self, f.name) + getattr(other, f.name) for f in fields(self)))
