"""The lifetest command."""

from dataclasses import asdict
from pathlib import Path
from typing import Any, Literal

from surestat.cli._options import stresses
from surestat.cli._options.common import Output, Reading, Repeated, Seed

_READING, _OUTPUT = Reading(), Output()


def lifetest(
    file: Path,
    /,
    *,
    observed: Literal["auto", "one-shot", "cumulative", "exact", "interval"] = "auto",
    time: str = "time",
    failed: str = "failed",
    tested: str = "tested",
    count: str | None = None,
    start: str | None = None,
    end: str | None = None,
    lot: str | None = None,
    stress: Repeated = (),
    fixed: Repeated = (),
    use: Repeated = (),
    family: Literal["auto"] | stresses.Family = "auto",
    shape: str = "constant",
    gamma: str = "auto",
    duds: str = "auto",
    percent: Repeated = (),
    mission: Repeated = (),
    level: float = 0.95,
    side: Literal["lower", "upper", "two-sided"] = "lower",
    method: Literal["auto", "rao", "profile", "adjusted-profile", "wald", "bootstrap"] = "auto",
    seed: Seed = 0,
    reading: Reading = _READING,
    output: Output = _OUTPUT,
) -> None:
    """Estimate how long devices last, with a confidence bound.

    Example: surestat lifetest igniters.csv --time time --failed failed --tested tested
    --stress kelvin:arrhenius-K --use kelvin=298.15

    Example: surestat lifetest bearings.csv --observed exact --time hours --percent 1,10

    Parameters
    ----------
    file
        A table with a row per group of devices or per device, or a folder of Parquet files.
    observed
        What a row records. one-shot: devices inspected once. cumulative: the same units at each
        readout. exact: failed at this time, or still working. interval: failed from start to end.
    time
        The column of times.
    failed
        The column that counts failures, or of outcomes, where 1, true, yes and fail mean failed.
        With "none", every exact time is a failure.
    tested
        The column that counts the devices of a one-shot cell, or the units at the start. With
        "none", no column does.
    count
        The column that counts the devices of a row with one outcome.
    start
        The column of the intervals' starts; 0 means failed by the end.
    end
        The column of the intervals' ends; an empty one means still working at the start.
    lot
        The column of production lots. The answers are then for a device from a new lot.
    stress
        COLUMN:LAW, with the law arrhenius-C, arrhenius-K, arrhenius-F, reciprocal, power, linear
        or category. May be repeated.
    fixed
        COLUMN=VALUE, a stress's known activation energy in eV, or its exponent. May be repeated.
    use
        COLUMN=VALUE, a stress in service. Give one for each stress. COLUMN=A,B, or the same column
        again, gives a table.
    family
        The distribution of life. With auto, each bound is the most cautious that the data allow.
    shape
        "constant", "varying" with the stresses, or its known value.
    gamma
        The robustness: a number (0 is maximum likelihood), "auto" or "tuned".
    duds
        The share that is dead from the start: a known number, "estimate" or "auto".
    percent
        Report the time by which this percentage has failed (10 by default), or a list: 1,10,50.
    mission
        Also report the reliability at this time, or a list. For durations write "30 days".
    level
        The confidence level.
    side
        Which bounds to give.
    method
        How to compute the bounds.
    seed
        The seed of the bootstrap.
    """
    from surestat.lifetest import fit
    from surestat.lifetest._input.roles import Roles

    laws = stresses.laws(stress)
    conditions = stresses.conditions("--use", use, laws) if use else None
    shares = [stresses.share(text) for text in stresses.listed(percent)] or [0.1]
    missions = [stresses.time(text) for text in stresses.listed(mission)] or None
    known = stresses.pairs("--fixed", fixed, "=", "celsius=0.7")
    roles: dict[str, Any] = {"time": time, "count": count, "start": start, "end": end, "lot": lot}
    roles["failed"] = None if failed == "none" else failed
    roles["tested"] = None if tested == "none" else tested
    labels = [name for name, law in laws.items() if law == "category"] + ([lot] if lot else [])
    with reading.cluster():
        # Other columns are left unread, so that nothing in them can stop the analysis.
        settled = Roles(observed, **roles).settled(reading.names(file))
        columns = [*laws, *map(str, settled.names.values())]
        result = fit(
            reading.rows(file, columns=columns, text=labels),
            **asdict(settled),
            stress=laws,
            fixed={name: stresses.number_or_word(text) for name, text in known.items()},
            family=family,
            shape=stresses.number_or_word(shape),
            gamma=stresses.number_or_word(gamma),
            duds=stresses.number_or_word(duds),
            use=conditions[0] if conditions else None,
        )
    output.show(
        result.assess(
            conditions,
            p=shares,
            mission=missions,
            confidence_level=level,
            side=side,
            method=method,
            rng=seed,
        )
    )
