"""Tests of whether two samples differ, and in which columns.

`compare` is the default test. `spectral_test` is the published spectral-regularised kernel test.
"""

from surestat.twosample._compare import compare
from surestat.twosample._omnibus.findings.columns import ColumnChange
from surestat.twosample._omnibus.findings.pairs import PairChange
from surestat.twosample._report.comparison import Comparison
from surestat.twosample._report.spectral import SpectralResult
from surestat.twosample._spectral.oracle import oracle_threshold
from surestat.twosample._spectral_test import spectral_statistic, spectral_test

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
