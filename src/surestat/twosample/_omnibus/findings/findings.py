"""The tests of single columns and of pairs, which run when they are first asked for."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from surestat._core.data.columns import ColumnKind
from surestat.twosample._omnibus.features.encoding import Encoding
from surestat.twosample._omnibus.features.profile import Profile
from surestat.twosample._omnibus.findings.columns import ColumnChange, describe_columns
from surestat.twosample._omnibus.findings.pairs import Excerpt, PairChange, compare_pairs
from surestat.twosample._omnibus.statistics.marginals import (
    ColumnFeatures,
    column_resamples,
    permutation_pvalues,
)
from surestat.twosample._resampling.permutations import ResamplingScheme
from surestat.twosample._resampling.pvalues import holm


@dataclass(eq=False, repr=False)
class Findings:
    """What the column and pair tests need. A pickle holds their answers and none of the rows."""

    names: Sequence[Hashable]
    kinds: Sequence[ColumnKind]
    encoding: Encoding
    profiles: Sequence[Profile]
    marginals: ColumnFeatures
    labellings: ResamplingScheme
    excerpts: tuple[Excerpt, Excerpt]
    n_resamples: int
    seed: int

    @cached_property
    def columns(self) -> list[ColumnChange]:
        """Each column's adjusted p-value and description."""
        rng = np.random.default_rng(self.seed)
        resamples = column_resamples(len(self.names), self.n_resamples)
        pvalues = permutation_pvalues(self.marginals, self.labellings, resamples, rng)
        return describe_columns(self.names, self.kinds, holm(pvalues), self.encoding, self.profiles)

    @cached_property
    def pairs(self) -> list[PairChange]:
        """Each pair's adjusted p-value and rank correlations."""
        return compare_pairs(*self.excerpts, self.encoding)

    def __getstate__(self) -> dict[str, Any]:
        return {"columns": self.columns, "pairs": self.pairs}
