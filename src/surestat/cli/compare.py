"""``surestat compare``: whether two tables differ, and in which columns."""

from pathlib import Path

from surestat._core.checks import check_count, check_probability, name_key
from surestat._core.errors import InputError
from surestat.cli._options import Output, Reading, Repeated, Seed

_READING, _OUTPUT = Reading(), Output()


def compare(
    a: Path,
    b: Path,
    /,
    *,
    exclude: Repeated = (),
    groups: str | None = None,
    fail_below: float | None = None,
    resamples: int = 999,
    seed: Seed = 0,
    reading: Reading = _READING,
    output: Output = _OUTPUT,
) -> int:
    """Test whether two tables differ, and say in which columns and how.

    Example: surestat compare june.csv july.csv --exclude id --fail-below 0.01

    Parameters
    ----------
    a
        The first table: a file, or a folder or glob of Parquet files.
    b
        The second table, with the same columns in any order.
    exclude
        A column to leave out, such as an identifier. May be repeated.
    groups
        For repeated measurements, the column that says whose row it is.
    fail_below
        Exit with status 1 if the p-value is below this.
    resamples
        The number of permutations.
    seed
        The seed of the permutations.
    """
    from surestat import twosample

    check_count("--resamples", resamples)
    if (
        fail_below is not None
        and check_probability("--fail-below", fail_below) * (resamples + 1) <= 1
    ):
        raise InputError(
            f"--fail-below {fail_below} can never be met with {resamples} permutations; raise "
            f"--resamples to at least {2 / fail_below:.0f}."
        )
    if groups and name_key(groups) in map(name_key, exclude):
        raise InputError(
            f"{groups!r} is named by --groups, which leaves it out already; drop --exclude."
        )
    with reading.cluster():
        x, y = reading.pair(a, b, exclude=exclude, text=[groups] if groups else [])
        result = twosample.compare(x, y, n_resamples=resamples, groups=groups, rng=seed)
    output.show(result)
    return int(fail_below is not None and result.pvalue < fail_below)
