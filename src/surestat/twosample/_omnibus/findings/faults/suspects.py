"""The rows of the tails that lie in one sample far more often than chance allows."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import compress
from typing import NamedTuple

import numpy as np

from surestat._core.data.columns import Column
from surestat._core.types import Floats, Integers
from surestat.twosample._input.sample import Sample, stack, take
from surestat.twosample._omnibus.features.fitting import Features
from surestat.twosample._omnibus.features.surprise.scores import Exceedances, Score
from surestat.twosample._omnibus.procedure import Outcome
from surestat.twosample._omnibus.statistics.tails import GROWTH, deviance

# A candidate is tested at the overall p-value, held within these bounds. So where
# something else made the samples differ clearly, chance alone seldom names rows or segments.
_LEVELS = (0.005, 0.02)
_MOST_SUSPECTS = 5000
_FEWEST_ROWS = 5
# A fault puts nearly all of a tail in one sample. A shift of the whole column only tilts it.
_LEAST_ODDS_RATIO = 2.5
# A tail with more than this share of the rows is a shift too, but for its outliers.
_BROAD_TAIL = 0.02
# An outlier's score is at least this, and a gross outlier's twice as much.
_OUTLYING = dict.fromkeys(("high", "low", "above", "below", "apart"), 5.0) | {
    "unlikely": 2.0,
    "unlikely gap": 2.0,
    "odd row": 2.0,
}
_WINDOW = 8  # rows on either side in a ranking


class Tail(NamedTuple):
    """The pooled `rows` of one sample at which a score is `least` or more, the highest first.

    `deviance` is the evidence that the tail is one-sided, and `log_odds` says for each row how
    one-sided the rows of about its score are.
    """

    score: Score
    least: float
    rows: Integers
    deviance: float
    log_odds: Floats


@dataclass(frozen=True)
class Flagged:
    """The suspect rows' positions in the pooled rows, their cells, and the tails that hold them."""

    rows: Integers
    columns: list[Column]
    tails: list[Tail]


def find_suspects(
    features: Features,
    outcome: Outcome,
    samples: Sequence[Sample],
    ignored: Collection[Score],
    *,
    gross_only: bool,
) -> Flagged:
    """Return the rows of the one-sided tails, those that are high in many of them first.

    The `ignored` scores are passed over. With `gross_only`, so are all cells but gross outliers.
    """
    split, sizes = _Split(*(sample.rows for sample in samples)), _significant_sizes(outcome)
    scores = list(features.of_rows.surprise.thresholds)
    sizes = {number: size for number, size in sizes.items() if scores[number] not in ignored}
    if not sizes:
        return Flagged(np.empty(0, int), [], [])
    rankings = _rankings(scores, outcome.tails, sizes, split, gross_only=gross_only)
    found = [(split.best_cut(*ranking), ranking) for ranking in rankings]
    found = sorted((f for f in found if f[0].deviance), key=lambda f: -f[0].deviance)
    largest = np.max([outcome.candidates[name] for name in outcome.tail_statistics], axis=0)
    by_chance = np.quantile(largest, 1 - _LEVELS[0])

    # A fault shows in many scores. A weaker one adds rows only if it is one-sided without the rest.
    rows = np.empty(0, int)
    for _, (score, values, ranked) in found:
        is_new = ~np.isin(ranked, rows)
        rest = split.best_cut(score, values[is_new], ranked[is_new])
        if rest.deviance > by_chance or not len(rows):
            rows = np.union1d(rows, rest.rows)
    if not len(rows):
        return Flagged(rows, [], [])
    tails, votes = [tail for tail, _ in found], np.zeros(len(rows))
    for tail in tails:
        is_listed = np.isin(tail.rows, rows)
        votes[rows.searchsorted(tail.rows[is_listed])] += tail.log_odds[is_listed]
    rows = rows[np.argsort(-votes, kind="stable")[:_MOST_SUSPECTS]]
    return Flagged(rows, _fetch(samples, rows), tails)


def chance_level(outcome: Outcome, values: Floats) -> float:
    """Return the value that a candidate must pass to be described, given all its `values`."""
    return float(np.quantile(values, 1 - np.clip(outcome.pvalue, *_LEVELS)))


def flag_rows(samples: Sequence[Sample], rows: Integers, variable: int) -> Flagged:
    """Flag the given pooled rows, in which a variable has moved along with its segment."""
    rows = rows[:_MOST_SUSPECTS]
    tail = Tail(Score("moved", variable), np.inf, rows, 0.0, np.zeros(len(rows)))
    return Flagged(rows, _fetch(samples, rows), [tail]) if len(rows) else Flagged(rows, [], [])


class _Split(NamedTuple):
    """The rows of the two samples."""

    x: int
    y: int

    def best_cut(self, score: Score, falling: Floats, rows: Integers) -> Tail:
        """Cut between two distinct values, where the tail's split is least likely."""
        sizes = np.flatnonzero(np.diff(falling, append=-np.inf)) + 1
        in_x = np.r_[0, np.cumsum(rows < self.x)]
        log_odds = self._log_odds(in_x[sizes], sizes)
        is_one_sided = (np.abs(log_odds) >= np.log(_LEAST_ODDS_RATIO)) & (sizes >= _FEWEST_ROWS)
        evidence = deviance(in_x[sizes] / sizes, self.x / sum(self), sizes) * is_one_sided
        if not evidence.any():
            return Tail(score, np.inf, rows[:0], 0.0, falling[:0])
        best = evidence.argmax()
        own = np.flatnonzero((rows[: sizes[best]] < self.x) == (log_odds[best] > 0))
        # Equal values share one window, so their order does not matter.
        ends, runs = np.r_[0, sizes], sizes.searchsorted(own, "right")
        start = ends[ends.searchsorted(np.maximum(ends[runs] - _WINDOW, 0), "right") - 1]
        stop = ends.take(ends.searchsorted(ends[runs + 1] + _WINDOW), mode="clip")
        local = np.sign(log_odds[best]) * self._log_odds(in_x[stop] - in_x[start], stop - start)
        local *= 1 - ends[runs] / (2 * sizes[best])  # Among equals, the more surprising is first.
        return Tail(score, falling[sizes[best] - 1], rows[own], evidence[best], local)

    def _log_odds(self, in_x: Integers, rows: Integers) -> Floats:
        """Return the smoothed log of how much more of x than of y some rows hold."""
        return np.log((in_x * sum(self) / self.x + 1) / ((rows - in_x) * sum(self) / self.y + 1))


def _significant_sizes(outcome: Outcome) -> dict[int, int]:
    """Return the size of the clearest tail of each score that the permutations single out."""
    found: list[tuple[float, list[int]]] = []
    for name, statistic in outcome.tail_statistics.items():
        deviances = statistic.deviances(outcome.labellings.observed())
        passes = deviances > chance_level(outcome, outcome.candidates[name])
        found += zip(deviances[passes].tolist(), statistic.labels[passes].tolist(), strict=True)
    return {number: size for _, (number, size) in sorted(found)}


def _rankings(
    scores: Sequence[Score],
    entries: Exceedances,
    sizes: dict[int, int],
    split: _Split,
    *,
    gross_only: bool,
) -> Iterator[tuple[Score, Floats, Integers]]:
    """Yield each score with its falling values and their rows. Of a shift, only its outliers."""
    for number, size in sizes.items():
        own = slice(*entries.scores.searchsorted([number, number + 1]))
        values, rows = entries.values[own], entries.rows[own]
        # The test tries few sizes, so the best one may lie short of its next.
        least = values[min(int(GROWTH * size), len(values)) - 1]
        is_broad = size > max(_BROAD_TAIL * sum(split), 4 * _FEWEST_ROWS)
        if gross_only or is_broad:
            least = max(least, _OUTLYING.get(scores[number].reason, -np.inf) * (1 + gross_only))
        yield scores[number], values[values >= least], rows[values >= least]


def _fetch(samples: Sequence[Sample], rows: Integers) -> list[Column]:
    """Read the given pooled rows, from the partitions that hold them only."""
    ordered, pieces = np.sort(rows), []
    for sample, offset in zip(samples, (0, samples[0].rows), strict=True):
        split = sample.split(ordered - offset)
        needed = [len(own) > 0 for own in split]
        partitions = replace(
            sample.partitions, pieces=[*compress(sample.partitions.pieces, needed)]
        )
        pieces += partitions.map(take, [*compress(split, needed)])
    places = ordered.searchsorted(rows)
    return [replace(column, values=column.values[places]) for column in stack(pieces)]
