"""Rows that both samples hold, which in a train and a test set are a leak."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from surestat._core.data.columns import Column
from surestat._core.types import Integers
from surestat.twosample._input.sample import Sample, survey, take
from surestat.twosample._input.scan import GAP_BITS, Buckets, Scan, hash_rows

_STANDARD_ERRORS = 4
_FEWEST_ROWS = 2


@dataclass(frozen=True)
class Overlap:
    """The number of `rows` of y that equal a row of x, and whether chance fails to explain them."""

    rows: int
    is_leak: bool


def find_overlap(x: Scan, y: Scan) -> Overlap:
    """Count the shared rows.

    Rows of few, coarse columns coincide anyway. How often they do so within each sample says how
    often they would between the two. Rows with many gaps coincide far more often, and are no
    evidence.
    """
    pooled = np.sort(np.concatenate([x.hashes, y.hashes]))
    if not (len(x.hashes) and len(y.hashes) and np.any(pooled[1:] == pooled[:-1])):
        return Overlap(0, False)
    (x_rows, in_x), (y_rows, in_y) = (np.unique(s.hashes, return_counts=True) for s in (x, y))
    place = x_rows.searchsorted(y_rows).clip(max=len(x_rows) - 1)
    matches = np.where(x_rows[place] == y_rows, in_x[place], 0)
    shared = round(in_y[matches > 0].sum() / y.hashed_share)
    if not shared:
        return Overlap(0, False)

    usual_gaps = np.median(np.concatenate([x_rows, y_rows]) & GAP_BITS)
    in_x, in_y = in_x * (x_rows & GAP_BITS <= usual_gaps), in_y * (y_rows & GAP_BITS <= usual_gaps)
    n, m = float(in_x.sum()), float(in_y.sum())
    rate = (in_x @ (in_x - 1.0) + in_y @ (in_y - 1.0)) / max(n * (n - 1) + m * (m - 1), 1)
    expected = rate * n * m
    return Overlap(shared, bool(matches @ in_y > 2 * expected + _STANDARD_ERRORS * expected**0.5))


def make_disjoint(
    samples: Sequence[Sample], scans: Sequence[Scan], buckets: Buckets, rng: np.random.Generator
) -> list[Sample] | None:
    """Leave each shared row in one sample only, drawn at random. None if too few rows remain."""
    shared = np.intersect1d(scans[0].hashes, scans[1].hashes)
    leaves_x = rng.random(len(shared)) < samples[0].rows / (samples[0].rows + samples[1].rows)
    disjoint = []
    for sample, scan, leaving in zip(
        samples, scans, (shared[leaves_x], shared[~leaves_x]), strict=True
    ):
        if sample.rows - np.isin(scan.hashes, leaving).sum() < _FEWEST_ROWS:
            return None
        partitions = sample.partitions.transformed(partial(_without, buckets, leaving))
        disjoint.append(survey(partitions, sample.source))
    return disjoint


def _without(buckets: Buckets, hashes: Integers, columns: list[Column]) -> list[Column]:
    return take(columns, np.flatnonzero(~np.isin(hash_rows(buckets, columns), hashes)))
