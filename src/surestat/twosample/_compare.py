"""The entry point of the default test."""

from typing import Any

import numpy as np

from surestat._core.checks import check_count
from surestat._core.errors import warn
from surestat._core.execution.threads import count_workers
from surestat._core.reporting.guarantee import Guarantee
from surestat._core.types import Integers, Seed
from surestat.twosample._input.groups import read_groups
from surestat.twosample._input.sample import Sample, align, open_sample, stack, take
from surestat.twosample._omnibus.features.encoding import check_width
from surestat.twosample._omnibus.findings.findings import Findings
from surestat.twosample._omnibus.findings.pairs import Excerpt, excerpt_rows
from surestat.twosample._omnibus.findings.warnings import list_warnings
from surestat.twosample._omnibus.procedure import fit_features, permutation_test
from surestat.twosample._report.comparison import Comparison
from surestat.twosample._resampling.bins import assign_rows
from surestat.twosample._resampling.groups import assign_groups

MOST_RESAMPLES = 10**6


def compare(
    x: Any,
    y: Any,
    *,
    n_resamples: int = 999,
    groups: Any = None,
    rng: Seed = None,
    workers: int | None = None,
) -> Comparison:
    """Test whether two samples come from one distribution, and say which columns differ.

    Parameters
    ----------
    x, y
        Arrays or CPU tensors of shape (rows,) or (rows, columns), frames, dicts of arrays, or Dask
        collections. Columns are matched by name, and may hold numbers on any scale, text, booleans,
        dates and gaps.
    n_resamples
        The number of permutations. The smallest possible p-value is ``1 / (n_resamples + 1)``.
    groups
        For repeated measurements: the name of the column that says whose row it is, or a pair of
        arrays of such labels. A group that is in both samples is treated as paired.
    rng
        A seed or generator.
    workers
        Threads for the pass over the rows. By default, as many as BLAS may use.

    Returns
    -------
    Comparison
        Its p-value is exact at every sample size if the rows, or the groups, are exchangeable.

    Examples
    --------
    >>> import numpy as np
    >>> x, y = np.random.default_rng(0).normal(size=(2, 300, 4))
    >>> result = compare(x, y * [1, 1, 2, 1], rng=0)
    >>> result.pvalue, result.columns[2].how
    (0.001, ('spread',))
    """
    n_resamples = check_count("n_resamples", n_resamples, most=MOST_RESAMPLES)
    workers, rng = count_workers(workers), np.random.default_rng(rng)
    x, y, group = open_sample(x, "x"), open_sample(y, "y"), None
    if groups is not None:
        x, y, group = read_groups(groups, x, y)
    y, kinds = align(x, y)
    check_width(len(kinds))

    if group is None:
        bins, x_group, y_group = assign_rows(x.spans, y.spans, rng, len(kinds)), None, None
    else:
        bins, (x_group, y_group) = (
            assign_groups(group, x.spans, y.spans, rng, len(kinds)),
            np.split(group, [x.rows]),
        )
    x_excerpt, y_excerpt = _draw_excerpt(x, x_group, rng), _draw_excerpt(y, y_group, rng)
    features = fit_features((x, y), kinds, bins, workers, rng)
    outcome = permutation_test(features, (x, y), bins, n_resamples, rng)

    encoding, profiles, fused = features.encoding, outcome.profiles, outcome.statistics
    grouped = group is not None
    messages = tuple(
        list_warnings(x.names, kinds, encoding, profiles, grouped=grouped, unmatched=bins.unmatched)
    )
    for message in messages:
        warn(message)
    excerpts, seed = (x_excerpt, y_excerpt), int(rng.integers(2**63))
    return Comparison(
        pvalue=outcome.pvalue,
        statistic=float(fused[0]),
        null_distribution=fused[1:],
        rows=(x.rows, y.rows),
        rows_used=bins.rows_used,
        warnings=messages,
        guarantee=_guarantee(grouped=grouped),
        _findings=Findings(
            x.names,
            kinds,
            encoding,
            profiles,
            outcome.marginals,
            outcome.labellings,
            excerpts,
            n_resamples,
            seed,
        ),
    )


def _draw_excerpt(sample: Sample, group: Integers | None, rng: np.random.Generator) -> Excerpt:
    """Return the rows on which pairs of columns are tested."""
    rows = excerpt_rows(sample.rows, len(sample.names), rng)
    excerpt = stack(sample.partitions.map(take, sample.split(rows)))
    return Excerpt(excerpt, None if group is None else group[rows])


def _guarantee(*, grouped: bool) -> Guarantee:
    premise = "the rows are independent draws from one distribution"
    if grouped:
        premise = (
            "the groups are independent, the order of a group's rows says nothing, and groups of "
            "like size (and the two halves of a paired group) are alike in both samples"
        )
    return Guarantee(
        "finite-sample",
        f"If {premise}, the chance of a p-value at or below any level is at most that level, and "
        "so is the chance of naming any column whose own distribution is unchanged. The tests of "
        "pairs of columns are only asymptotic.",
    )
