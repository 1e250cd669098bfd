"""The lifetest command."""

from pathlib import Path
from typing import Any, Literal

from surestat._core.data.partitions import to_partitions
from surestat._core.errors import InputError
from surestat.cli import _settings
from surestat.cli._options import Output, Reading, Repeated, Seed
from surestat.cli._settings import Percent

_READING, _OUTPUT = Reading(), Output()


def lifetest(
    file: Path,
    /,
    *,
    time: str,
    failed: str,
    tested: str | None = None,
    stress: Repeated = (),
    use: Repeated = (),
    family: _settings.Family = "loglogistic",
    shape: str = "constant",
    gamma: str = "auto",
    percent: Percent = 10,
    mission: float | None = None,
    level: float = 0.95,
    side: Literal["lower", "upper", "two-sided"] = "lower",
    method: Literal["rao", "profile", "wald", "bootstrap"] = "rao",
    seed: Seed = 0,
    reading: Reading = _READING,
    output: Output = _OUTPUT,
) -> None:
    """Estimate how long one-shot devices last, with a confidence bound.

    Example: surestat lifetest igniters.csv --time time --failed failed --tested tested
    --stress kelvin:arrhenius-K --use kelvin=298.15

    Parameters
    ----------
    file
        A table with a row per group of devices or per device, or a folder of Parquet files.
    time
        The column of inspection times.
    failed
        The column that counts failures. For one device a row, 1, true, yes and fail mean failed.
    tested
        The column that counts devices. Without it, each row is one device.
    stress
        COLUMN:LAW, with the law arrhenius-C, arrhenius-K, arrhenius-F, reciprocal, power, linear
        or category. May be repeated.
    use
        COLUMN=VALUE, a stress in service. Give one for each stress.
    family
        The distribution of life.
    shape
        "constant", "varying" with the stresses, or its known value.
    gamma
        The robustness: a number (0 is maximum likelihood), "auto" or "tuned".
    percent
        Report the time by which this percentage has failed.
    mission
        Also report the reliability at this time.
    level
        The confidence level.
    side
        Which bounds to give.
    method
        How to compute the bounds.
    seed
        The seed of the bootstrap.
    """
    from surestat._core.checks import name_key
    from surestat.lifetest import fit

    laws = _settings.laws(stress)
    at = _settings.condition("--use", use, laws) if use else None
    columns = [time, failed, *laws, *filter(None, [tested])]
    categories = [name for name, law in laws.items() if law == "category"]
    # Rare failures in groups look just like single devices, so a forgotten count would pass.
    unclaimed = tested is None and "tested" not in map(name_key, columns)
    counts = [n for n in reading.names(file) if name_key(n) == "tested"] if unclaimed else []
    with reading.cluster():
        rows = reading.rows(file, columns=columns + counts, text=categories + counts)
        for name in counts:
            _require_single_devices(rows, name)
        result = fit(
            rows,
            time=time,
            failed=failed,
            tested=tested,
            stress=laws,
            family=family,
            shape=_settings.number_or_word(shape),
            gamma=_settings.number_or_word(gamma),
            use=at,
        )
    output.show(
        result.assess(
            p=percent / 100,
            mission=mission,
            confidence_level=level,
            side=side,
            method=method,
            rng=seed,
        )
    )


def _require_single_devices(rows: Any, name: str) -> None:
    def has_groups(table: Any) -> bool:
        return table[name].cast(float, strict=False).gt(1).any()

    if any(to_partitions(rows).map(has_groups)):
        raise InputError(
            f"Column {name!r} seems to count devices, but without --tested each row is one device. "
            "Name the column that counts the tested devices, or rename this one."
        )
