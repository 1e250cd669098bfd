"""The plan command."""

import re
from collections.abc import Mapping
from typing import Annotated, Any

from cyclopts import Parameter

from surestat._core.errors import InputError
from surestat.cli._options import stresses
from surestat.cli._options.common import Output, Repeated, Seed
from surestat.cli._options.stresses import Percent

_OUTPUT = Output()
_DEMONSTRATION = Parameter(group="Demonstration")
_LIFE = re.compile(r"[Bb](?P<percent>\d*\.?\d+)=(?P<time>[^@]+)(?:@(?P<condition>.+))?")


def plan(
    *,
    times: str | None = None,
    life: Repeated = (),
    shape: float | None = None,
    stress: Repeated = (),
    levels: Repeated = (),
    use: Repeated = (),
    devices: float | None = None,
    precision: float | None = None,
    family: stresses.Family | None = None,
    known_shape: bool = False,
    percent: Percent = 10,
    level: float = 0.95,
    least_per_cell: float = 0,
    seed: Seed = 0,
    survived: Annotated[float | None, _DEMONSTRATION] = None,
    demonstrate: Annotated[float | None, _DEMONSTRATION] = None,
    failures: Annotated[float, _DEMONSTRATION] = 0,
    missions: Annotated[float, _DEMONSTRATION] = 1,
    output: Output = _OUTPUT,
) -> None:
    """Plan a life test of one-shot devices, or a reliability demonstration.

    Example: surestat plan --times 200,400,800 --stress celsius:arrhenius-C
    --levels celsius=100,125,150 --use celsius=60 --shape 2 --life B50=300@celsius=150
    --life B10=1000@celsius=100 --devices 120

    Example: surestat plan --demonstrate 0.99

    Parameters
    ----------
    times
        The possible inspection times, separated by commas.
    life
        A guess such as B50=300@celsius=150,volts=5: half fail by time 300 at those stresses. Give
        one more than there are stresses.
    shape
        A guess of the shape. In a demonstration, the known shape.
    stress
        NAME:LAW, as for lifetest. May be repeated.
    levels
        NAME=A,B,C, the possible levels of a stress. Give one for each stress.
    use
        NAME=VALUE, a stress in service. Give one for each stress.
    devices
        The budget of devices.
    precision
        In place of a budget: the wanted ratio of the estimate to its lower bound, such as 1.5.
    family
        The distribution of life: by default loglogistic in a plan, weibull in a demonstration.
    known_shape
        The analysis will fix the shape and not estimate it.
    percent
        Plan for the time by which this percentage has failed.
    level
        The confidence level.
    least_per_cell
        Put at least this many devices at every possible stress and time.
    seed
        The seed of the simulation.
    survived
        Give the reliability that this many survivors show.
    demonstrate
        Give the number of devices to test to show this reliability.
    failures
        How many devices fail beside the survivors, or are allowed to.
    missions
        The test time, times its acceleration factor, over the mission time.
    """
    from surestat import lifetest

    if survived is not None or demonstrate is not None:
        if any([times, life, stress, levels, use, devices, precision]):
            raise InputError(
                "A demonstration takes only --failures, --level, --missions, --shape and --family."
            )
        failed = _whole("--failures", failures)
        return output.show(
            lifetest.demonstrate(
                devices=None if survived is None else _whole("--survived", survived) + failed,
                reliability=demonstrate,
                failures=failed,
                confidence_level=level,
                missions=missions,
                shape=shape,
                family=family or "weibull",
            )
        )
    if times is None or missions != 1 or failures:
        raise InputError(
            "Give --times and --life to plan a test, or --survived or --demonstrate (with any "
            "--missions and --failures) for a demonstration. `surestat plan --help` has examples."
        )
    laws = stresses.laws(stress)
    listed = stresses.pairs("--levels", levels, "=", "celsius=100,125,150")
    return output.show(
        lifetest.plan(
            times=[stresses.number_or_word(text) for text in times.split(",")],
            lives=[_life(text, laws) for text in life],
            shape=shape,
            stress=laws,
            levels={
                n: [stresses.setting(n, v, laws) for v in listed[n].split(",")] for n in listed
            },
            use=stresses.condition("--use", use, laws),
            devices=None if devices is None else _whole("--devices", devices),
            precision=precision,
            family=family or "loglogistic",
            known_shape=known_shape,
            p=percent / 100,
            confidence_level=level,
            least_per_cell=_whole("--least-per-cell", least_per_cell),
            rng=seed,
        )
    )


def _whole(option: str, number: float) -> int:
    # The parser would round a fraction if it were asked for an integer.
    if not float(number).is_integer():
        raise InputError(f"{option} is {number:g}; give a whole number of devices.")
    return int(number)


def _life(text: str, laws: Mapping[str, str]) -> tuple[float, float, dict[str, Any]]:
    if not (parts := _LIFE.fullmatch(text.strip())):
        raise InputError(f"--life is {text!r}; write it like B50=300@celsius=150.")
    settings = parts["condition"].split(",") if parts["condition"] else []
    time = stresses.number_or_word(parts["time"])
    return float(parts["percent"]) / 100, time, stresses.condition("--life", settings, laws)
