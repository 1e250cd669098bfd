"""The findings and curves that several experiments share."""

import math
from collections.abc import Sequence

import numpy as np

from surestat._core.types import Floats
from surestat.conformal.theory import Limit
from surestat.studies import Finding, Series
from surestat.studies.conformal._model import LEVEL, Outcomes

MISSED = "share of new rows missed"
NAIVE, FULL, OTHER = 1, 0, 2  # positions in the palette
READING = 0.003
ROWS = (100, 200, 400, 800)

_PAPERS_SETS = 100
# The relative change of a normal 90% interval's width for each unit of coverage.
_WIDTH_PER_COVERAGE = 3


def beside_box_plot(name: str, misses: Floats, read: float, share: float = 0.5) -> Finding:
    """Set a quantile over the training sets beside the one read from the paper's box plot."""
    finding = Finding.quantile(name, misses, share)
    papers_error = finding.error * math.sqrt(len(misses) / _PAPERS_SETS)
    return finding.against(read, "paper", error=papers_error, tolerance=READING)


def beside_single_rows(finding: Finding, read: float, trials: int) -> Finding:
    """Set a mean beside the paper's, which comes from trials of one new row each."""
    error = math.sqrt(read * (1 - read) / trials)
    return finding.against(read, "paper", error=error, tolerance=READING)


def beside_limits(name: str, outcomes: Outcomes, limit: Limit, n: int) -> list[Finding]:
    """Hold the naive interval and the width to their limits, and full conformal to its rank."""
    exact = (n + 1) // 10 / (n + 1)
    return [
        Finding.mean(f"{name}: naive misses, mean", outcomes["naive"]).against(
            1 - limit.naive_coverage, "theory", tolerance=1 / n
        ),
        Finding.mean(f"{name}: full misses, mean", outcomes["full"]).against(exact, "theory"),
        Finding.mean(f"{name}: full width, mean", outcomes["width"]).against(
            limit.width, "theory", tolerance=_WIDTH_PER_COVERAGE * limit.width / n
        ),
    ]


def boxes(
    label: str, x: Sequence[float], misses: Sequence[Floats], read: Sequence[float], colour: int
) -> list[Series]:
    """Draw the medians over the training sets, the band of their quartiles, and the paper's."""
    low, high = np.quantile(misses, [0.25, 0.75], axis=1)
    return [
        Series("", x, (low + high) / 2, (high - low) / 2, "band", colour),
        Series.of(label, x, [Finding.quantile("", each) for each in misses], colour=colour),
        Series("", x, read[: len(x)], style="published", colour=colour),
    ]


def target(x: Sequence[float]) -> Series:
    """Draw the share of misses that is aimed at."""
    return Series("target", (x[0], x[-1]), [1 - LEVEL] * 2, style="reference", colour="grey")


def predicted(label: str, x: Sequence[float], values: Sequence[float], colour: int) -> Series:
    """Draw what the fixed point predicts."""
    return Series(label, x, values, style="reference", colour=colour)
