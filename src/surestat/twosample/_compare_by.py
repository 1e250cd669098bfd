"""The default test on many batches of one table."""

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import replace
from itertools import pairwise
from typing import Any

import numpy as np

from surestat._core.data.partitions import is_partitioned, to_partitions
from surestat._core.data.tables import has_names
from surestat._core.errors import InputError, NoEstimateError, warn
from surestat._core.execution.progress import track
from surestat._core.types import Integers, Seed
from surestat.twosample._compare import Options, check_options, compare_samples
from surestat.twosample._input.batches import (
    Batch,
    Batches,
    read_batches,
    read_reference,
    reconcile,
    reference_faults,
)
from surestat.twosample._input.groups import number_groups
from surestat.twosample._input.sample import align, survey
from surestat.twosample._report.batches import BatchComparison
from surestat.twosample._report.comparison import Comparison
from surestat.twosample._resampling.order import Order
from surestat.twosample._resampling.pvalues import LEVEL

_TABLE = "reference"  # What a reference table is called.
# By default the permutations allow an adjusted p-value of 0.005, as far as this range does.
_RESAMPLES_A_BATCH, _USUAL_RESAMPLES = 200, (999, 2999)
# A p-value among the smallest few that its permutations allow may be far smaller in truth.
_NEAR_THE_FLOOR = 5


def compare_by(
    table: Any,
    by: Hashable,
    reference: Any = None,
    *,
    order: Order = "auto",
    groups: Hashable | None = None,
    n_resamples: int | None = None,
    rng: Seed = None,
    workers: int | None = None,
) -> BatchComparison:
    """Compare each batch of a table with a reference, and hold the error rate over all of them.

    Parameters
    ----------
    table
        A frame, a dict of arrays or a Dask frame, with columns as for `compare`. It is held in
        memory.
    by
        The column of labels or dates that cuts the table into batches. For periods of a column of
        dates, write "COLUMN:day", "COLUMN:week", "COLUMN:month" or "COLUMN:year".
    reference
        The label of a batch; another table; or "previous", for the batch before each one. None is
        the first batch. Batches are in sorted order, or that of an ordered category, but text
        labels that each come in one piece keep the table's order.
    order, groups
        As for `compare`; `groups` is the name of a column. Batches that are mixed at random, as
        the arms of a trial are, get the test on rows even if the table is in time order.
    n_resamples
        The number of permutations; by default 200 a batch, from 999 to 2,999. A batch is tested
        again with more if these are too few for its adjusted p-value to reach 0.05.
    rng
        A seed or generator.
    workers
        Threads for the pass over the rows. By default, as many as BLAS may use.

    Returns
    -------
    BatchComparison
        A `Comparison` and a Bonferroni-adjusted p-value for each batch. A batch with a dropped
        column, a changed type or an infinite value is a finding, and its other columns are tested.

    Raises
    ------
    InputError
        If there is no batch to compare, or there are over 1,000.
    NoEstimateError
        If none of the batches could be tested.

    Examples
    --------
    >>> import numpy as np
    >>> dose = np.random.default_rng(0).normal(size=600) + np.repeat([0, 0, 1], 200)
    >>> result = compare_by({"site": np.repeat(["a", "b", "c"], 200), "dose": dose}, "site", rng=0)
    >>> result.changed_batches
    ['c']
    """
    batches = read_batches(table, by, groups)
    fixed, references = _choose_references(batches, reference, groups)
    if n_resamples is None:
        n_resamples = int(np.clip(_RESAMPLES_A_BATCH * len(references) - 1, *_USUAL_RESAMPLES))
    options = check_options(order, groups, n_resamples, workers)
    options, rng = replace(options, comparisons=len(references)), np.random.default_rng(rng)

    comparisons, problems, skipped = {}, {}, {}
    for label, against in track(references.items(), "Batches", len(references)):
        x, y = fixed or batches[against], batches[label]
        xs, ys, found = reconcile(x, y)
        if found:
            problems[label] = found
        if not xs or min(len(xs[0].values), len(ys[0].values)) < 2:
            skipped[label] = "It or its reference has only one row." if xs else "No column is left."
            continue
        places = None if against is None else batches.labels.places_of(against, label)
        names = _TABLE if against is None else str(against), str(label)
        try:
            pair = replace(x, columns=xs), replace(y, columns=ys)
            result = _compare_batch(pair, names, places, options, rng)
        except NoEstimateError as error:
            skipped[label] = str(error)
        else:
            comparisons[label] = _in_table(
                result, [batches.labels.rows.get(k) for k in (against, label)]
            )
    if not (comparisons or problems):
        label, cause = next(iter(skipped.items()))
        raise NoEstimateError(f"No batch could be tested. Batch {label!r}: {cause}")

    warnings = tuple(_warnings(batches, fixed, list(comparisons.values())))
    for message in warnings:
        warn(message)
    raw = dict.fromkeys(references, 1.0) | {k: own.pvalue for k, own in comparisons.items()}
    return BatchComparison(
        by=batches.labels.name,
        references=references,
        pvalues={k: 0.0 if k in problems else min(p * len(raw), 1.0) for k, p in raw.items()},
        comparisons=comparisons,
        problems=problems,
        skipped=skipped,
        rows={label: len(batches.labels.rows[label]) for label in references},
        warnings=warnings,
    )


def _choose_references(
    batches: Batches, reference: Any, groups: Hashable | None
) -> tuple[Batch | None, dict[Hashable, Hashable | None]]:
    """Return the reference if there is just one, and each batch's reference label."""
    labels = list(batches.labels.rows)
    is_table = has_names(reference) or is_partitioned(reference) or np.ndim(reference) > 0
    if len(labels) < 2 - is_table:
        raise InputError(
            f"Column {batches.labels.name!r} gives {len(labels)} batch"
            f"{'es' * (not labels)}, so there is nothing to compare. Give another column or period."
        )
    if is_table:
        return read_reference(reference, batches.labels.name, groups), dict.fromkeys(labels)
    if isinstance(reference, str) and reference == "previous":
        return None, {label: before for before, label in pairwise(labels)}
    chosen = labels[0] if reference is None else batches.labels.find(reference)
    return batches[chosen], {label: chosen for label in labels if label != chosen}


def _compare_batch(
    pair: Sequence[Batch],
    names: tuple[str, str],
    places: Sequence[Integers] | None,
    options: Options,
    rng: np.random.Generator,
) -> Comparison:
    """Test one batch, and again with more permutations if too few kept it from being found."""
    x, y, kinds = align(
        *(survey(to_partitions(b.columns), name) for b, name in zip(pair, names, strict=True))
    )
    labels = [batch.groups for batch in pair if batch.groups is not None]
    group = number_groups(labels, (x, y)) if labels else None
    result = compare_samples((x, y), kinds, group, names, options, rng, places=places)
    enough = round(2 * options.comparisons / LEVEL)
    if (
        options.n_resamples < enough
        and result.pvalue * (options.n_resamples + 1) <= _NEAR_THE_FLOOR
    ):
        options = replace(options, n_resamples=enough)
        result = compare_samples((x, y), kinds, group, names, options, rng, places=places)
    return result


def _in_table(result: Comparison, rows: Sequence[Integers | None]) -> Comparison:
    """Give the suspect rows their positions in the table, given the `rows` of each batch."""
    suspects = [
        suspect
        if (own := rows[suspect.sample]) is None
        else replace(suspect, row=int(own[suspect.row]))
        for suspect in result.suspects
    ]
    return replace(result, _faults=replace(result._faults, suspects=suspects))


def _warnings(
    batches: Batches, reference: Batch | None, comparisons: Sequence[Comparison]
) -> Iterator[str]:
    if unlabelled := batches.labels.unlabelled:
        yield f"{unlabelled:,} rows have no {batches.labels.name!r}, and are in no batch."
    if reference is not None:
        yield from reference_faults(reference)
    yield from dict.fromkeys(message for own in comparisons for message in own.warnings)
