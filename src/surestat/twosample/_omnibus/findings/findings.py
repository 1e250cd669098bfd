"""The tests of single columns and of pairs, and the bounds, computed when first asked for.

Nothing is named, and no lower bound is above 0, unless the overall test rejects. So on samples
that do not differ, the chance that anything at all is announced is at most the level.
"""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import compress
from typing import Any

import numpy as np

from surestat._core.data.columns import ColumnKind
from surestat._core.types import Floats, Integers, Mask
from surestat.twosample._input.sample import stack
from surestat.twosample._input.scan import Scan
from surestat.twosample._omnibus.features.encoding import Encoding
from surestat.twosample._omnibus.findings.bounds import allow_for_estimation, effective_rows
from surestat.twosample._omnibus.findings.columns import ColumnChange, describe_columns
from surestat.twosample._omnibus.findings.pairs import Excerpt, PairChange, compare_pairs
from surestat.twosample._omnibus.findings.witness import changed_share_bound
from surestat.twosample._omnibus.procedure import Outcome
from surestat.twosample._omnibus.statistics.marginals import column_resamples, permutation_pvalues
from surestat.twosample._resampling.order import Dependence
from surestat.twosample._resampling.pvalues import LEVEL, holm

# All bounds hold at once. The columns get this share of the error rate, and the table the rest.
_COLUMNS_SHARE = 0.8
_WITNESS_VALUES = 2**18


@dataclass(eq=False, repr=False)
class Findings:
    """What the findings need. A pickle holds the answers and none of the rows.

    Attributes
    ----------
    outcomes
        The test on rows or groups, then any others. Each p-value is the largest among them.
    dependence
        None for independent rows.
    comparisons
        The number of comparisons among which the level is divided.
    """

    names: Sequence[Hashable]
    kinds: Sequence[ColumnKind]
    encoding: Encoding
    outcomes: Sequence[Outcome]
    scans: Sequence[Scan]
    dependence: Dependence | None
    n_resamples: int
    comparisons: int
    seed: int

    @cached_property
    def columns(self) -> list[ColumnChange]:
        """Each column's adjusted p-value, description and bounds."""
        rng = np.random.default_rng(self.seed)
        if len(self.names) == 1:  # The overall test is then a test of this column.
            pvalues = np.array([self._pvalue])
        else:
            pvalues = holm(np.max([self._column_pvalues(o, rng) for o in self.outcomes], axis=0))
        changes = describe_columns(
            self.encoding,
            self.outcomes[0].profiles,
            [scan.excerpt for scan in self.scans],
            self.kinds,
            self._design_effects,
            self._column_error_rate,
            rng,
        )
        return [self._tested(*pair) for pair in zip(changes, pvalues.tolist(), strict=True)]

    @cached_property
    def pairs(self) -> list[PairChange]:
        """Each pair's adjusted p-value and its association in each sample."""
        x, y = (Excerpt(s.excerpt, u) for s, u in zip(self.scans, self._units, strict=True))
        pairs = compare_pairs(x, y, self.encoding, self._level)
        return pairs if self._rejects else [replace(p, pvalue=self._gated(p.pvalue)) for p in pairs]

    @cached_property
    def changed_share(self) -> float:
        """A lower bound on the total variation distance between the tables."""
        if not self._rejects:
            return 0.0
        return max(self._witness_bound(), *(c.distance_interval[0] for c in self.columns))

    def __getstate__(self) -> dict[str, Any]:
        return {k: getattr(self, k) for k in ("columns", "pairs", "changed_share")}

    def _column_pvalues(self, outcome: Outcome, rng: np.random.Generator) -> Floats:
        # Twice as many as it takes for an adjusted p-value to reach the level.
        needed = round(2 * len(self.names) / self._level)
        resamples = column_resamples(len(self.names), max(self.n_resamples, needed))
        return permutation_pvalues(outcome.marginals, outcome.labellings, resamples, rng)

    def _tested(self, change: ColumnChange, pvalue: float) -> ColumnChange:
        pvalue, (low, high) = self._gated(pvalue), change.distance_interval
        return replace(
            change,
            pvalue=pvalue,
            how=change.how if pvalue <= self._level else (),
            distance_interval=(low if self._rejects else 0.0, high),
        )

    def _gated(self, pvalue: float) -> float:
        return pvalue if self._rejects else max(pvalue, self._pvalue)

    def _witness_bound(self) -> float:
        rng = np.random.default_rng(self.seed)
        used: Mask = np.ones(len(self.names), bool)
        if self.dependence is not None:
            used = ~self.dependence.clocks
        halves = []
        for scan, units in zip(self.scans, self._units, strict=True):
            rows = rng.permutation(len(scan.positions))[: _WITNESS_VALUES // len(self.names)]
            training = self._training(rows, units)
            halves.append((rows[training], rows[~training]))
        (x_training, x_held_out), (y_training, y_held_out) = halves
        offset = len(self.scans[0].positions)
        order = np.concatenate([x_training, y_training + offset, x_held_out, y_held_out + offset])
        pooled = stack([list(compress(scan.excerpt, used)) for scan in self.scans])
        sizes = np.array([[len(own) for own in half] for half in zip(*halves, strict=True)])
        if not pooled or sizes.min() < 2:
            return 0.0
        worth = effective_rows(sizes[1], self._rows / 2, self._design_effects[used].max())
        columns = [replace(column, values=column.values[order]) for column in pooled]
        return changed_share_bound(columns, sizes, worth, (1 - _COLUMNS_SHARE) * self._level)

    def _training(self, rows: Integers, units: Integers | None) -> Mask:
        """Split shuffled rows in two halves that are independent, or nearly so."""
        if units is None or self.dependence is None:
            return np.arange(len(rows)) % 2 == 0
        if self.dependence.serial:
            return np.asarray(rows < len(units) // 2)
        return units[rows] % 2 == 0

    @cached_property
    def _design_effects(self) -> Floats:
        if (dependence := self.dependence) is None:
            return np.ones(len(self.names))
        effects, freedom = dependence.design_effects, dependence.freedom
        return allow_for_estimation(effects, freedom, self._column_error_rate)

    @property
    def _units(self) -> Sequence[Integers | None]:
        return (None, None) if self.dependence is None else self.dependence.units

    @property
    def _rows(self) -> Floats:
        return np.array([scan.counts[0].sum() for scan in self.scans], float)

    @cached_property
    def _pvalue(self) -> float:
        return max(outcome.pvalue for outcome in self.outcomes)

    @property
    def _level(self) -> float:
        return LEVEL / self.comparisons

    @property
    def _rejects(self) -> bool:
        return self._pvalue <= self._level

    @property
    def _column_error_rate(self) -> float:
        return _COLUMNS_SHARE * self._level / len(self.names)
