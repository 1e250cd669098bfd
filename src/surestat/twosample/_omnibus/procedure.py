"""The steps of the omnibus test: fit the features, sum them over bins, and permute the bins."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain

import numpy as np

from surestat._core.execution.progress import track
from surestat._core.types import Floats, Integers
from surestat.twosample._input.sample import Sample
from surestat.twosample._omnibus.features.fitting import Features, fit_features
from surestat.twosample._omnibus.features.profile import Profile
from surestat.twosample._omnibus.features.sums import Sums
from surestat.twosample._omnibus.features.surprise.scores import Exceedances
from surestat.twosample._omnibus.statistics.candidates import list_candidates, weigh
from surestat.twosample._omnibus.statistics.marginals import ColumnFeatures
from surestat.twosample._omnibus.statistics.standardise import Standardiser
from surestat.twosample._omnibus.statistics.tails import (
    Tails,
    TailStatistic,
    count_tails,
    tail_statistic,
)
from surestat.twosample._resampling.bins import Bins
from surestat.twosample._resampling.fusion import fuse, to_evidence
from surestat.twosample._resampling.permutations import BATCH, ResamplingScheme
from surestat.twosample._resampling.pvalues import permutation_pvalue

__all__ = ["Outcome", "fit_features", "permutation_test"]

# The candidates are on the scale of a squared z-score, on which this much is negligible.
_SMALLEST_SPAN = 0.5
# The deviance of a few rows takes few values, so it gets at least the span of a chi-square.
_SPAN_OF_TAILS = 3.8


@dataclass(frozen=True)
class Outcome:
    """The test under one assignment of the rows to bins.

    Attributes
    ----------
    statistics
        The fused statistic of the observed labelling, then those of the permutations.
    candidates
        The same for each candidate, by name.
    marginals, labellings
        What the tests of single columns need.
    profiles
        The counts and moments of each sample.
    tail_statistics
        Those of the candidates that count surprising rows.
    tails
        The most surprising of the pooled rows, in order of score and of falling value.
    segment_scores
        The observed z-score of each segment's residuals.
    """

    statistics: Floats
    candidates: dict[str, Floats]
    marginals: ColumnFeatures
    labellings: ResamplingScheme
    profiles: tuple[Profile, Profile]
    tail_statistics: dict[str, TailStatistic]
    tails: Exceedances
    segment_scores: Floats

    @property
    def pvalue(self) -> float:
        """The permutation p-value of the fused statistic."""
        return permutation_pvalue(self.statistics)


def permutation_test(
    features: Features,
    samples: Sequence[Sample],
    bins: Bins,
    n_resamples: int,
    rng: np.random.Generator,
) -> Outcome:
    """Sum the features over the bins in one pass over the rows, then permute the bins."""
    x, y = (_read(features, samples, bins, side) for side in range(2))
    sums = features.of_rows.geometry.finish(
        {name: bins.interleave(x.features[name], y.features[name]) for name in x.features}
    )
    fitting_bins = np.empty(len(features.rows), np.intp)
    fitting_bins[features.rows.argsort()] = _pool_bins(bins, x.fitting_bins, y.fitting_bins)
    sums |= features.add_up_fitted(fitting_bins, len(bins.in_x))

    scores = Standardiser.of(bins)
    tails, families = _count_surprising(features, (x, y), bins, fitting_bins)
    of_tails = {k: s for k, own in families.items() if (s := tail_statistic(own, scores))}
    candidates, marginals = list_candidates(sums, features.encoding, scores)
    candidates |= of_tails

    labellings = scores.labellings
    shuffles = track(labellings.shuffled(n_resamples, rng), "Permuting", -(-n_resamples // BATCH))
    batches = chain([np.hstack([labellings.observed(), next(shuffles)])], shuffles)
    values = np.hstack([[f(batch) for f in candidates.values()] for batch in batches], dtype=float)
    weights = np.array([weigh(name, sum(bins.rows_used)) for name in candidates])
    is_count = np.array([[isinstance(own, TailStatistic)] for own in candidates.values()])
    spans = np.where(is_count, _SPAN_OF_TAILS, _SMALLEST_SPAN)
    return Outcome(
        fuse(to_evidence(values, spans), weights),
        dict(zip(candidates, values, strict=True)),
        marginals,
        labellings,
        (x.profile, y.profile),
        of_tails,
        tails,
        labellings.observed()[:, 0] @ scores.unit(scores.centre(sums["segments"])),
    )


def _read(features: Features, samples: Sequence[Sample], bins: Bins, side: int) -> Sums:
    sample, offset = samples[side], side * samples[0].rows
    return sample.partitions.sum(
        partial(features.of_rows, sample.source, bins.counts[side]),
        bins.assignments[side],
        [offset + start for start, _ in sample.spans],
        sample.split(np.sort(features.rows) - offset),
    )


def _count_surprising(
    features: Features, sums: Sequence[Sums], bins: Bins, fitting_bins: Integers
) -> tuple[Exceedances, dict[str, Tails]]:
    """Rank the surprising rows, whether fitted on or not, and count them in each bin."""
    (x, y), own = sums, features.fitted.exceedances
    entries = Exceedances.join([replace(own, rows=features.rows[own.rows]), *x.tails, *y.tails])
    entry_bins = np.r_[fitting_bins[own.rows], _pool_bins(bins, x.tail_bins, y.tail_bins)]
    ranked = entries.take(order := entries.ranking())
    scores = list(features.of_rows.surprise.thresholds)
    return ranked, count_tails(ranked, scores, entry_bins[order], len(bins.in_x))


def _pool_bins(bins: Bins, *of_samples: Sequence[Integers]) -> Integers:
    """Renumber each sample's own bins among all bins. Rows left over get the one after the last."""
    numbers = (np.append(np.flatnonzero(own), len(own)) for own in (bins.in_x, ~bins.in_x))
    pairs = zip(numbers, of_samples, strict=True)
    return np.concatenate([own[np.concatenate(pieces)] for own, pieces in pairs])
