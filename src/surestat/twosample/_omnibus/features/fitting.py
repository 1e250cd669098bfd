"""Draw the fitting rows, and fit every feature on them without their labels."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from surestat._core.data.columns import Column, ColumnKind
from surestat._core.execution.threads import serial_blas
from surestat._core.types import Floats, Integers
from surestat.twosample._input.sample import Sample, stack, take
from surestat.twosample._omnibus.features.chunks import Chunk
from surestat.twosample._omnibus.features.encoding import Encoding, fit_encoding
from surestat.twosample._omnibus.features.geometry import fit_geometry
from surestat.twosample._omnibus.features.neighbours import Neighbours, find_neighbours
from surestat.twosample._omnibus.features.noise import noise_features
from surestat.twosample._omnibus.features.sums import FeatureMap
from surestat.twosample._omnibus.features.surprise.scores import FittedRows, fit_surprise
from surestat.twosample._omnibus.features.surprise.segments import Segments, fit_segments
from surestat.twosample._resampling.bins import BinAssignment, Bins

# Quantiles, axes and landmarks need fewer rows than the predictors of single cells do.
_GEOMETRY_ROWS = 2048
# Below this width, the products of the fit are too thin to gain from BLAS's threads.
_THREADED_COLUMNS = 256


@dataclass(frozen=True)
class Features:
    """The features of all rows, and those that only the fitting rows have.

    Attributes
    ----------
    of_rows
        What a worker needs for the pass over the rows.
    fitted, segments, neighbours, noise
        Of the fitting rows, which are in random order.
    rows : (fitting rows,)
        Their positions in the pooled rows, where y follows x.
    """

    of_rows: FeatureMap
    fitted: FittedRows
    segments: Segments
    neighbours: Neighbours | None
    noise: dict[str, Floats]
    rows: Integers

    @property
    def encoding(self) -> Encoding:
        """How each column becomes numbers."""
        return self.of_rows.encoding

    def add_up_fitted(self, bins: Integers, count: int) -> dict[str, Floats]:
        """Sum the fitting rows' own features over `count` bins, given the bin of each row."""
        segments = np.zeros((count, self.segments.chosen.shape[1]))
        for chunk in Chunk.cut(bins, count, segments.shape[1]) if segments.size else ():
            self.segments.add_up(segments, chunk)
        totals: dict[str, Floats] = {"segments": segments}
        if self.neighbours:
            totals["clusters"] = self.neighbours.count_clusters(bins, count)
        for name, family in self.noise.items():
            own = bins[: len(family)]
            sums = [np.bincount(own, f, count + 1)[:-1] for f in family.reshape(len(own), -1).T]
            totals[name] = np.array(sums, float).T.reshape(count, *family.shape[1:])
        return totals


def fit_features(
    samples: Sequence[Sample],
    kinds: Sequence[ColumnKind],
    bins: Bins,
    workers: int,
    rng: np.random.Generator,
) -> Features:
    """Fit on the rows that `bins` marks, shuffled so that their order tells no label."""
    pieces, rows = [], []
    for sample, assignments, offset in zip(
        samples, bins.assignments, (0, samples[0].rows), strict=True
    ):
        picked = sample.partitions.map(_pick, assignments)
        for (columns, own), (start, _) in zip(picked, sample.spans, strict=True):
            pieces.append(columns)
            rows.append(own + (offset + start))
    order = rng.permutation(sum(map(len, rows)))
    pooled = [replace(column, values=column.values[order]) for column in stack(pieces)]

    head = [replace(column, values=column.values[:_GEOMETRY_ROWS]) for column in pooled]
    encoding, scaled = fit_encoding(head, kinds)
    used = sum(bins.rows_used)
    with serial_blas(scaled.shape[1] < _THREADED_COLUMNS):
        geometry = fit_geometry(scaled)
        surprise, fitted = fit_surprise(pooled, encoding, used)
        segments = fit_segments(surprise, fitted)
        neighbours = find_neighbours(surprise, fitted)
        noise = noise_features(neighbours, fitted.residuals) if neighbours else {}
    of_rows = FeatureMap(encoding, geometry, surprise, used, workers)
    return Features(of_rows, fitted, segments, neighbours, noise, np.concatenate(rows)[order])


def _pick(columns: list[Column], assignment: BinAssignment) -> tuple[list[Column], Integers]:
    rows = np.flatnonzero(assignment() & 1)
    return take(columns, rows), rows
