"""The entry point of the default test."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, get_args

import numpy as np

from surestat._core.checks import check_choice, check_count
from surestat._core.data.columns import ColumnKind
from surestat._core.errors import InputError, warn
from surestat._core.execution.threads import count_workers
from surestat._core.types import Integers, Seed
from surestat.twosample._input.groups import read_groups
from surestat.twosample._input.overlap import find_overlap, make_disjoint
from surestat.twosample._input.sample import Sample, align, index_places
from surestat.twosample._input.scan import scan_samples
from surestat.twosample._omnibus.features.encoding import check_width
from surestat.twosample._omnibus.findings.buckets import choose_buckets
from surestat.twosample._omnibus.findings.faults import Faults, find_extremes, find_faults
from surestat.twosample._omnibus.findings.findings import Findings
from surestat.twosample._omnibus.findings.warnings import column_warnings
from surestat.twosample._omnibus.procedure import Outcome, fit_features, permutation_test
from surestat.twosample._report.comparison import Comparison
from surestat.twosample._report.design import Design
from surestat.twosample._resampling.bins import assign_rows
from surestat.twosample._resampling.blocks import assign_blocks
from surestat.twosample._resampling.groups import assign_groups
from surestat.twosample._resampling.order import (
    Order,
    assess_order,
    dependence_of_blocks,
    dependence_of_groups,
)
from surestat.twosample._resampling.pvalues import LEVEL

MOST_RESAMPLES = 10**6


def compare(
    x: Any,
    y: Any,
    *,
    order: Order = "auto",
    groups: Any = None,
    names: tuple[str, str] = ("first", "second"),
    n_resamples: int = 999,
    rng: Seed = None,
    workers: int | None = None,
) -> Comparison:
    """Test whether two samples come from one distribution, and say what changed and by how much.

    Parameters
    ----------
    x, y
        Arrays or CPU tensors of shape (rows,) or (rows, columns), frames, dicts of arrays, or Dask
        collections. Columns are matched by name, and may hold numbers on any scale, text, booleans,
        dates and gaps.
    order
        What the order of the rows means. "independent" permutes rows. "time" also permutes blocks
        of consecutive rows, and reports the larger p-value. "auto" does that where neighbouring
        rows are alike, unless they are merely sorted by a column that is no date or time.
    groups
        For repeated measurements: the name of the column that says whose row it is, or a pair of
        arrays of such labels. A group that is in both samples is treated as paired.
    names
        What the summary and the plot call the two samples.
    n_resamples
        The number of permutations. The smallest possible p-value is ``1 / (n_resamples + 1)``.
    rng
        A seed or generator.
    workers
        Threads for the pass over the rows. By default, as many as BLAS may use.

    Returns
    -------
    Comparison
        Its p-value is exact at every sample size if the rows, or the groups, are exchangeable. For
        a stationary time series it is asymptotic. Its guarantee says which holds.

    Raises
    ------
    InputError
        If the samples' columns differ in name or type, or a value is infinite.
    NoEstimateError
        If no column can be compared, or the groups allow too few permutations.

    See Also
    --------
    compare_by : Many batches of one table.
    spectral_test : The published kernel test.

    Examples
    --------
    >>> import numpy as np
    >>> x, y = np.random.default_rng(0).normal(size=(2, 300, 4))
    >>> result = compare(x, y * [1, 1, 2, 1], rng=0)
    >>> result.pvalue, result.columns[2].how
    (0.001, ('spread',))
    """
    options = check_options(order, groups, n_resamples, workers)
    if not isinstance(names, tuple | list) or len(names) != 2:
        raise InputError(f"names is {names!r}; give a name for each of the two samples.")
    places = index_places(x, y)
    x, y, group = read_groups(groups, x, y)
    x, y, kinds = align(x, y)
    result = compare_samples(
        (x, y),
        kinds,
        group,
        (str(names[0]), str(names[1])),
        options,
        np.random.default_rng(rng),
        places=places,
    )
    for message in result.warnings:
        warn(message)
    return result


@dataclass(frozen=True)
class Options:
    """Checked options. `comparisons` is the number of tests among which the level is divided."""

    order: Order
    n_resamples: int
    workers: int
    comparisons: int = 1


def check_options(order: Order, groups: Any, n_resamples: int, workers: int | None) -> Options:
    """Check the options that `compare` and `compare_by` share."""
    if check_choice("order", order, get_args(Order)) == "time" and groups is not None:
        raise InputError(
            "Groups are taken to be independent, so they cannot be in time order too. Give either "
            'groups or order="time".'
        )
    n_resamples = check_count("n_resamples", n_resamples, most=MOST_RESAMPLES)
    return Options(order, n_resamples, count_workers(workers))


def compare_samples(
    samples: tuple[Sample, Sample],
    kinds: Sequence[ColumnKind],
    group: Integers | None,
    names: tuple[str, str],
    options: Options,
    rng: np.random.Generator,
    *,
    places: Sequence[Integers] | None = None,
) -> Comparison:
    """Compare aligned samples. `places` gives each row's place in one table, if that is known."""
    (x, y), level = samples, LEVEL / options.comparisons
    check_width(len(kinds))

    # Permute the rows, or the groups of rows.
    if group is None:
        groups, bins = None, assign_rows(x.spans, y.spans, rng, len(kinds))
        design = Design.of_rows(bins)
    else:
        groups, bins = (
            np.split(group, [x.rows]),
            assign_groups(group, x.spans, y.spans, rng, len(kinds)),
        )
        design = Design.of_groups(bins, groups)
    features = fit_features(samples, kinds, bins, options.workers, rng)
    by_rows = permutation_test(features, samples, bins, options.n_resamples, rng)

    # Look at how the rows relate to each other.
    buckets = choose_buckets(features.encoding, by_rows.profiles)
    scans = scan_samples(samples, buckets, groups, rng)
    warnings = list(column_warnings(kinds, features.encoding, by_rows.profiles, scans))
    overlap, seed = find_overlap(*scans), int(rng.integers(2**63))
    if groups is None:
        serial = assess_order(scans, buckets, places, known=options.order == "time")
        dependence = None
    else:
        serial, dependence = None, dependence_of_groups(scans, groups)

    # Where they are not independent, a second test must agree. The larger p-value is reported.
    outcomes, by_blocks = [by_rows], None
    if serial and options.order == "independent":
        design = replace(design, look_dependent=True)
    elif serial:
        bins = assign_blocks(x.spans, y.spans, serial.block_rows, paired=serial.paired)
        outcomes += [
            by_blocks := permutation_test(features, samples, bins, options.n_resamples, rng)
        ]
        design = Design.of_blocks(bins, [x.names[j] for j in np.flatnonzero(serial.drifting)])
        dependence = dependence_of_blocks(scans, serial)
    is_doubtful = overlap.is_leak and groups is None and by_rows.pvalue <= level
    if is_doubtful and (disjoint := make_disjoint(samples, scans, buckets, rng)):
        outcomes.append(_test_rows(disjoint, kinds, options, rng))

    reported = max(outcomes, key=lambda outcome: outcome.pvalue)
    faults = Faults()
    if reported.pvalue <= level:
        faults = find_faults(features, by_blocks or by_rows, samples)
    elif reported is by_blocks and by_rows.pvalue <= level:
        faults = find_extremes(features, by_rows, samples)
    return Comparison(
        pvalue=reported.pvalue,
        statistic=float(reported.statistics[0]),
        null_distribution=reported.statistics[1:],
        significance_level=level,
        permuted=design.permuted,
        row_pvalue=by_rows.pvalue if groups is None else None,
        block_pvalue=by_blocks.pvalue if by_blocks else None,
        names=names,
        rows=(x.rows, y.rows),
        rows_used=bins.rows_used,
        warnings=(*warnings, *design.warnings()),
        guarantee=design.guarantee(),
        _design=design,
        _overlap=overlap,
        _faults=faults,
        _findings=Findings(
            x.names,
            kinds,
            features.encoding,
            outcomes,
            scans,
            dependence,
            options.n_resamples,
            options.comparisons,
            seed,
        ),
    )


def _test_rows(
    samples: Sequence[Sample],
    kinds: Sequence[ColumnKind],
    options: Options,
    rng: np.random.Generator,
) -> Outcome:
    bins = assign_rows(samples[0].spans, samples[1].spans, rng, len(kinds))
    features = fit_features(samples, kinds, bins, options.workers, rng)
    return permutation_test(features, samples, bins, options.n_resamples, rng)
