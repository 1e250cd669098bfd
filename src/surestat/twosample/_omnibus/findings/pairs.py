"""Which pairs of columns changed their dependence: a test of equal rank correlation.

Ranks are taken within each sample, so that a change in one column's location, scale or shape is
not blamed on its neighbours. Permuting would test that the whole joint distribution is the same,
so the test is a normal approximation, with the variance of Spearman's influence function.
"""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from surestat._core.data.columns import Column
from surestat._core.types import Floats, Integers
from surestat.twosample._omnibus.features.encoding import Encoding
from surestat.twosample._resampling.pvalues import holm

MOST_COLUMNS = 200
_LEVELS = 4
_FEWEST_ROWS = 10
# With fewer rows off a column's commonest value, its correlations are far from normal.
_FEWEST_UNUSUAL = 5
_MOST_REFINED = 2000
# Spearman's correlation of independent columns has about this variance, times 1 / (n - 3), on
# Fisher's scale. It is the floor, because an estimated variance is often too small in few rows.
_NULL_VARIANCE = 1.06


@dataclass(frozen=True)
class PairChange:
    """The dependence of two columns in each sample.

    Attributes
    ----------
    columns
        The two names.
    pvalue
        The adjusted p-value of "their dependence is unchanged".
    correlation, measure
        The strength of the dependence in (x, y), each from that sample alone, and its name: "rank
        correlation" for two ordered columns, "correlation ratio" of the ranks for an ordered
        column and text, and "Cramer's V" for two of text.
    levels
        For each text column the level whose dependence changed most, and None for another column.
    """

    columns: tuple[Hashable, Hashable]
    pvalue: float
    correlation: tuple[float, float] = (np.nan, np.nan)
    measure: str = "rank correlation"
    levels: tuple[str | None, str | None] = (None, None)

    def labels(self) -> list[str]:
        """Return the names of the columns, each with its level if it has one."""
        named = zip(self.columns, self.levels, strict=True)
        return [str(name) if level is None else f"{name} ({level})" for name, level in named]


@dataclass(frozen=True)
class Excerpt:
    """Some rows of one sample, and the group of each if rows come in groups."""

    columns: list[Column]
    groups: Integers | None


def compare_pairs(x: Excerpt, y: Excerpt, encoding: Encoding, level: float) -> list[PairChange]:
    """Test every pair of columns. A text column is tested by each of its most common levels.

    The association with a text column is measured only where the p-value is at most `level`.
    """
    if not 1 < len(x.columns) <= MOST_COLUMNS:
        return []
    owners, levels, ranks = _dense_ranks(x.columns, y.columns, encoding)
    if not len(owners):
        return []
    x_ranks, y_ranks = np.hsplit(ranks, [len(x.columns[0].values)])
    j, k = np.nonzero(owners[:, None] < owners)
    (x_rho, x_rows), (y_rho, y_rows) = (_correlations(r)[:, j, k] for r in (x_ranks, y_ranks))
    testable = np.isfinite(x_rho + y_rho) & (np.minimum(x_rows, y_rows) >= _FEWEST_ROWS)
    j, k, x_rho, y_rho, x_rows, y_rows = (a[testable] for a in (j, k, x_rho, y_rho, x_rows, y_rows))

    # The full variance is no smaller, so a pair that the floor clears would end with p = 1 anyway.
    floor = _NULL_VARIANCE * (1 / (x_rows - 3) + 1 / (y_rows - 3))
    optimistic = _two_sided((_fisher(y_rho) - _fisher(x_rho)) / np.sqrt(floor), np.inf)
    pvalues: Floats = np.ones(len(j))
    for i in np.argsort(optimistic)[: min(np.sum(holm(optimistic) < 1), _MOST_REFINED)]:
        pair = [j[i], k[i]]
        pvalues[i] = _pvalue(
            (x_ranks[pair], y_ranks[pair]), (x.groups, y.groups), floor[i], 2 / len(j)
        )
    pvalues = holm(pvalues)

    # Of a text column's levels, the last to be written is the one that changed most.
    tests = {(owners[j[i]], owners[k[i]]): i for i in np.lexsort([-optimistic, -pvalues])}
    changes = []
    for a, b in combinations(range(len(x.columns)), 2):
        names, i = (x.columns[a].name, x.columns[b].name), tests.get((a, b))
        if i is None:
            changes.append(PairChange(names, 1.0))
        elif (pair_levels := (levels[j[i]], levels[k[i]])) == (None, None):
            changes.append(PairChange(names, float(pvalues[i]), (float(x_rho[i]), float(y_rho[i]))))
        else:
            measure = "correlation ratio" if None in pair_levels else "Cramer's V"
            in_x, in_y = (
                association(s.columns[a], s.columns[b]) if pvalues[i] <= level else np.nan
                for s in (x, y)
            )
            changes.append(PairChange(names, float(pvalues[i]), (in_x, in_y), measure, pair_levels))
    return changes


def association(first: Column, second: Column) -> float:
    """Return Cramer's V of two text columns, or the correlation ratio of ranks on text."""
    text, other = sorted((first, second), key=lambda column: column.kind != "category")
    complete = ~(text.gaps | other.gaps)
    a, b = (np.unique(c.values[complete], return_inverse=True)[1] for c in (text, other))
    a_counts, b_counts = np.bincount(a), np.bincount(b)
    if other.kind != "category":
        ranks = (b_counts.cumsum() - (b_counts + len(b)) / 2)[b]
        return float(np.sqrt((np.bincount(a, ranks) ** 2 / a_counts).sum() / (ranks @ ranks)))
    cells, counts = np.unique(a * len(b_counts) + b, return_counts=True)
    rows, columns = np.divmod(cells, len(b_counts))
    mean_square = (counts**2 / (a_counts[rows] * b_counts[columns])).sum() - 1
    return float(np.sqrt(max(mean_square, 0) / (min(len(a_counts), len(b_counts)) - 1)))


def spearman(first: Integers, second: Integers) -> tuple[float, Floats]:
    """Return the rank correlation of two lists of dense ranks, and each row's influence on it."""
    a, b = (_mean_beyond(ranks, -np.ones(len(ranks))) for ranks in (first, second))
    a, b = a - a.mean(), b - b.mean()
    a_square, b_square = a @ a / len(a), b @ b / len(b)
    if not min(a_square, b_square) > 1e-12:
        return np.nan, np.zeros(len(a))
    size = np.sqrt(a_square * b_square)
    rho = a @ b / len(a) / size
    # Each row also moves the ranks of all the rows above it.
    influence = a * b / size - rho / 2 * (a * a / a_square + b * b / b_square)
    influence += _mean_beyond(first, b / size - rho * a / a_square)
    influence += _mean_beyond(second, a / size - rho * b / b_square)
    return rho, influence - influence.mean()


def _mean_beyond(ranks: Integers, values: Floats) -> Floats:
    """For each row, sum `values` over the rows above it and half the tied ones, divided by n."""
    totals = np.bincount(ranks, values)
    return ((totals[::-1].cumsum()[::-1] - totals / 2) / len(ranks))[ranks]


def _pvalue(
    ranks: Sequence[Integers], groups: Sequence[Integers | None], floor: float, hopeless: float
) -> float:
    """Return the larger p-value by each sample's own variance and by that of the pooled rows.

    A sample that by chance lacks the rare rows which go against a correlation shows no variance of
    its own, and one that has too many lies in a tail which the pooled variance does not describe.
    A p-value above `hopeless`, which the adjustment would raise to about 1, is returned as 1.
    """
    rhos, influences, units, rows = [], [], [], []
    for pair, group in zip(ranks, groups, strict=True):
        complete = (pair >= 0).all(axis=0)
        rows.append(pair if complete.all() else pair.compress(complete, axis=1))
        rho, influence = spearman(*rows[-1])
        rhos.append(rho)
        influences.append(influence)
        units.append(np.arange(len(influence)) if group is None else group[complete])
    # A few large groups among many small ones count as few.
    counts = [len(unit) ** 2 / np.square(np.bincount(unit)).sum() for unit in units]
    unusual = min(len(own) - np.bincount(own).max() for pair in rows for own in pair)
    if unusual < _FEWEST_UNUSUAL or min(counts) < 3 or not np.isfinite(sum(rhos)):
        return 1.0
    shares = [
        sign * influence * np.sqrt(n / (n - 2)) / (len(influence) * max(1 - rho**2, 1e-6))
        for sign, rho, influence, n in zip((-1, 1), rhos, influences, counts, strict=True)
    ]
    share = np.concatenate(shares)
    if groups[0] is not None:
        share = np.bincount(np.concatenate(units), share)
    by_own = np.ptp(_fisher(np.array(rhos))) / np.sqrt(max(share @ share, floor))
    if (own_pvalue := float(_two_sided(by_own, min(counts) - 2))) > hopeless:
        return 1.0
    pooled = spearman(*np.hstack(rows))[1].var() * sum(1 / len(unit) for unit in units)
    by_pooled = np.ptp(rhos) / np.sqrt(max(pooled, 1e-18))
    return max(own_pvalue, float(_two_sided(by_pooled, np.inf)))


def _dense_ranks(
    x: Sequence[Column], y: Sequence[Column], encoding: Encoding
) -> tuple[Integers, list[str | None], Integers]:
    """Return each variable's column and level, and pooled (variables, rows) ranks, -1 for a gap."""
    variables: list[tuple[int, str | None, Integers]] = []
    for j in encoding.numbers.positions:
        values = np.concatenate([x[j].values, y[j].values])
        ranks, present = np.full(len(values), -1), ~np.isnan(values)
        ranks[present] = np.unique(values[present], return_inverse=True)[1]
        variables.append((j, None, ranks))
    for category in encoding.categories:
        j, levels = category.position, category.levels
        codes = np.concatenate([category.codes(x[j]), category.codes(y[j])])
        gaps = (codes > len(levels)).view(np.int8)
        for code, level in enumerate(levels[: 1 if len(levels) == 2 else _LEVELS]):
            variables.append((j, level, (codes == code) - gaps))
    owners, ranks = (np.array([variable[k] for variable in variables], int) for k in (0, 2))
    return owners, [level for _, level, _ in variables], ranks


def _correlations(ranks: Integers) -> Floats:
    """Return the correlations of mid-ranks on the complete rows of each pair, and those counts."""
    middles = np.empty(ranks.shape)
    for row, own in zip(middles, ranks, strict=True):
        counts = np.bincount(own + 1)[1:]
        np.append(counts.cumsum() - (counts + counts.sum()) / 2, 0).take(own, out=row, mode="wrap")
    # Sums over a pair's complete rows are those over all rows, less those at the other's gaps.
    incomplete = np.flatnonzero(ranks.min(axis=0) < 0)
    gaps, at_gaps = (ranks[:, incomplete] < 0).astype(float), middles[:, incomplete]
    products, missing = middles @ middles.T, gaps.sum(axis=1)
    rows = ranks.shape[1] - missing[:, None] - missing + gaps @ gaps.T
    with np.errstate(divide="ignore", invalid="ignore"):
        mean = -(at_gaps @ gaps.T) / rows
        variance = (products.diagonal()[:, None] - at_gaps**2 @ gaps.T) / rows - mean**2
        variance[variance < 1e-3] = np.nan
        rho = (products / rows - mean * mean.T) / np.sqrt(variance * variance.T)
    return np.array([rho, rows])


def _fisher(rho: Floats | float) -> Floats:
    return np.arctanh(np.clip(rho, -0.9999, 0.9999))


def _two_sided(t: Floats, freedom: float) -> Floats:
    from scipy.special import stdtr

    return np.maximum(2 * stdtr(freedom, -np.abs(t)), 1e-300)
