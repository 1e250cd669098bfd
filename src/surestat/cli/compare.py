"""``surestat compare``: whether two tables, or the batches of one, differ, and where."""

from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from surestat._core.checks import check_count, check_probability, name_key
from surestat._core.errors import InputError
from surestat.cli._batches import read_batches
from surestat.cli._options.common import Output, Reading, Repeated, Seed

if TYPE_CHECKING:
    from surestat.twosample import BatchComparison

_RESAMPLES = 999
_READING, _OUTPUT = Reading(), Output()


def compare(
    a: Path,
    b: Path | None = None,
    /,
    *,
    by: str | None = None,
    reference: str | None = None,
    order: Literal["auto", "independent", "time"] = "auto",
    exclude: Repeated = (),
    groups: str | None = None,
    fail_above: float | None = None,
    fail_below: float | None = None,
    resamples: int | None = None,
    seed: Seed = 0,
    reading: Reading = _READING,
    output: Output = _OUTPUT,
) -> int:
    """Test whether two tables, or the batches of one, differ, and say where and by how much.

    Example: surestat compare june.csv july.csv --exclude id --fail-above 0.05

    Parameters
    ----------
    a
        The first table: a file, or a folder or glob of Parquet files.
    b
        The second table, with the same columns in any order. With --by, its batches are compared
        with the first table.
    by
        The column of labels that cuts one table into batches. For dates, write COLUMN:day,
        COLUMN:week, COLUMN:month or COLUMN:year.
    reference
        The batch that the others are compared with, or "previous". By default, the first.
    order
        Whether the rows are independent or in time order. By default it is detected.
    exclude
        A column to leave out, such as an identifier. May be repeated.
    groups
        For repeated measurements, the column that says whose row it is.
    fail_above
        Exit with status 1 if a lower confidence bound on a distance is above this.
    fail_below
        Exit with status 1 if the p-value is below this.
    resamples
        The number of permutations: 999, or more for many batches.
    seed
        The seed of the permutations.
    """
    from surestat import twosample

    _check_tables(b, by, reference)
    if resamples is not None or by is None:
        resamples = check_count("--resamples", _RESAMPLES if resamples is None else resamples)
    _check_thresholds(fail_above, fail_below, None if by else resamples)
    for option, name in (("--groups", groups), ("--by", by)):
        if name and {name_key(name), name_key(name.rpartition(":")[0])} & {*map(name_key, exclude)}:
            raise InputError(
                f"{name!r} is named by {option}, which leaves it out already; drop --exclude."
            )
    options: dict[str, Any] = {"order": order, "groups": groups, "n_resamples": resamples}
    text = [groups] if groups else []

    if by is None:
        assert b is not None
        with reading.cluster():
            x, y = reading.pair(a, b, exclude=exclude, text=text)
            result = twosample.compare(x, y, names=_names(a, b), rng=seed, **options)
        output.show(result)
        pvalue, comparisons, is_broken = result.pvalue, [result], False
    else:
        *first, table = read_batches([a] if b is None else [a, b], exclude, text, reading)
        batches = twosample.compare_by(
            table, by, first[0] if first else reference, rng=seed, **options
        )
        _check_batches_can_fail(fail_below, batches)
        output.show(batches)
        pvalue, comparisons = min(batches.pvalues.values()), list(batches.comparisons.values())
        is_broken = bool(batches.problems)
    if fail_below is not None and pvalue < fail_below:
        return 1
    return int(
        fail_above is not None
        and (is_broken or any(own.changed_share > fail_above for own in comparisons))
    )


def _check_tables(b: Path | None, by: str | None, reference: str | None) -> None:
    if b is None and by is None:
        raise InputError("Give a second table, or --by COLUMN to compare the batches of one.")
    if reference is not None and (by is None or b is not None):
        raise InputError("--reference names a batch, so it needs --by and a single table.")


def _check_thresholds(
    fail_above: float | None, fail_below: float | None, resamples: int | None
) -> None:
    if fail_above is not None and not 0 <= fail_above < 1:
        raise InputError(f"--fail-above is {fail_above}; give a distance from 0 to below 1.")
    if fail_below is not None:
        check_probability("--fail-below", fail_below)
        if resamples is not None and fail_below * (resamples + 1) <= 1:
            raise _unreachable(fail_below, resamples, 1)


def _check_batches_can_fail(fail_below: float | None, batches: "BatchComparison") -> None:
    """Refuse to pass a batch whose p-value is the smallest that its permutations allow."""
    if fail_below is None or min(batches.pvalues.values()) < fail_below:
        return
    for result in batches.comparisons.values():
        if result.pvalue * ((resamples := len(result.null_distribution)) + 1) < 1.5:
            raise _unreachable(fail_below, resamples, len(batches.pvalues))


def _unreachable(fail_below: float, resamples: int, batches: int) -> InputError:
    return InputError(
        f"--fail-below {fail_below} can never be met with {resamples} permutations; raise "
        f"--resamples to at least {2 * batches / fail_below:.0f}."
    )


def _names(a: Path, b: Path) -> tuple[str, str]:
    """Return the files' names, with their folders where the names alone do not tell them apart."""
    return (str(a), str(b)) if a.name == b.name else (a.name, b.name)
