"""Tests of whether two samples differ, and in which columns.

`compare` is the default test. `spectral_test` is the published spectral-regularised kernel test.
"""

from surestat.twosample._default.changes import ColumnChange
from surestat.twosample._default.compare import compare
from surestat.twosample._default.pairs import PairChange
from surestat.twosample._default.result import Comparison
from surestat.twosample._spectral import (
    SpectralResult,
    oracle_threshold,
    spectral_statistic,
    spectral_test,
)

__all__ = [
    "ColumnChange",
    "Comparison",
    "PairChange",
    "SpectralResult",
    "compare",
    "oracle_threshold",
    "spectral_statistic",
    "spectral_test",
]
