"""The steps of the omnibus test: fit the features, sum them over bins, and permute the bins."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from itertools import chain

import numpy as np

from surestat._core.data.columns import Column, ColumnKind
from surestat._core.execution.progress import track
from surestat._core.execution.threads import serial_blas
from surestat._core.types import Floats
from surestat.twosample._input.sample import Sample, stack, take
from surestat.twosample._omnibus.features.encoding import fit_encoding
from surestat.twosample._omnibus.features.geometry import fit_geometry
from surestat.twosample._omnibus.features.profile import Profile
from surestat.twosample._omnibus.features.sums import FeatureMap
from surestat.twosample._omnibus.statistics.candidates import column_features, list_candidates
from surestat.twosample._omnibus.statistics.marginals import ColumnFeatures
from surestat.twosample._omnibus.statistics.standardise import Standardiser
from surestat.twosample._resampling.bins import Bins
from surestat.twosample._resampling.fusion import fuse, to_evidence
from surestat.twosample._resampling.permutations import BATCH, ResamplingScheme
from surestat.twosample._resampling.pvalues import permutation_pvalue

# Below this width, the products of the fit are too thin to gain from BLAS's threads.
_THREADED_COLUMNS = 256
# The candidates are on the scale of a squared z-score, on which this much is negligible.
_SMALLEST_SPAN = 0.5


@dataclass(frozen=True)
class Outcome:
    """The test under one assignment of the rows to bins.

    Attributes
    ----------
    statistics
        The fused statistic of the observed labelling, then those of the permutations.
    marginals, labellings
        What the tests of single columns need.
    profiles
        The counts and moments of each sample.
    """

    statistics: Floats
    marginals: Sequence[ColumnFeatures]
    labellings: ResamplingScheme
    profiles: tuple[Profile, Profile]

    @property
    def pvalue(self) -> float:
        """The permutation p-value of the fused statistic."""
        return permutation_pvalue(self.statistics)


def fit_features(
    fitting: Sequence[list[Column]],
    kinds: Sequence[ColumnKind],
    bins: Bins,
    workers: int,
    rng: np.random.Generator,
) -> FeatureMap:
    """Fit on the `fitting` rows of both samples, shuffled so that their order tells no label."""
    pooled = stack(fitting)
    encoding, scaled = fit_encoding(take(pooled, rng.permutation(len(pooled[0].values))), kinds)
    with serial_blas(scaled.shape[1] < _THREADED_COLUMNS):
        geometry = fit_geometry(scaled)
    return FeatureMap(encoding, geometry, sum(bins.rows_used), workers)


def permutation_test(
    features: FeatureMap,
    samples: Sequence[Sample],
    bins: Bins,
    n_resamples: int,
    rng: np.random.Generator,
) -> Outcome:
    """Sum the features over the bins in one pass over the rows, then permute the bins."""
    x, y = (
        sample.partitions.sum(partial(features, sample.source, count), assignments)
        for sample, count, assignments in zip(samples, bins.counts, bins.assignments, strict=True)
    )
    sums = features.geometry.finish(
        {name: bins.interleave(x.features[name], y.features[name]) for name in x.features}
    )
    scores = Standardiser.of(bins)
    marginals = column_features(sums, features.encoding, scores)
    candidates = list_candidates(sums, features.encoding, scores, marginals)

    labellings = scores.labellings
    shuffles = track(labellings.shuffled(n_resamples, rng), "Permuting", -(-n_resamples // BATCH))
    batches = chain([labellings.observed()], shuffles)
    values = np.hstack([[c.statistic(batch) for c in candidates] for batch in batches], dtype=float)
    weights = np.array([candidate.weight for candidate in candidates], float)
    fused = fuse(to_evidence(values, _SMALLEST_SPAN), weights)
    return Outcome(fused, marginals, labellings, (x.profile, y.profile))
