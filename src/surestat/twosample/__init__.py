"""Tests of whether two samples differ, and in which columns.

`compare` is the default test, and `compare_by` runs it on many batches of one table.
`spectral_test` is the published spectral-regularised kernel test.
"""

from surestat.twosample._compare import compare
from surestat.twosample._compare_by import compare_by
from surestat.twosample._omnibus.findings.columns import ColumnChange
from surestat.twosample._omnibus.findings.faults import Segment, Suspect
from surestat.twosample._omnibus.findings.pairs import PairChange
from surestat.twosample._report.batches import BatchComparison
from surestat.twosample._report.comparison import Comparison
from surestat.twosample._report.spectral import SpectralResult
from surestat.twosample._spectral.oracle import oracle_threshold
from surestat.twosample._spectral_test import spectral_statistic, spectral_test

__all__ = [
    "BatchComparison",
    "ColumnChange",
    "Comparison",
    "PairChange",
    "Segment",
    "SpectralResult",
    "Suspect",
    "compare",
    "compare_by",
    "oracle_threshold",
    "spectral_statistic",
    "spectral_test",
]
