"""The entry for a reliability demonstration."""

import math

from surestat._core.checks import check_choice, check_count, check_positive, check_probability
from surestat._core.errors import InputError
from surestat._core.reporting.guarantee import Guarantee
from surestat.lifetest._likelihood.families import FAMILIES
from surestat.lifetest._model.model import check_shape
from surestat.lifetest._planning.demonstration import MAX_DEVICES, devices_needed, reliability_shown
from surestat.lifetest._results.demonstration import Demonstration

# Beyond this distance on the z scale, the probabilities of a family round to 0 or 1.
_MOST_SHIFT = 100.0


def demonstrate(
    *,
    devices: int | None = None,
    reliability: float | None = None,
    failures: int = 0,
    confidence_level: float = 0.95,
    missions: float = 1.0,
    shape: float | None = None,
    family: str = "weibull",
) -> Demonstration:
    """Return the reliability that a test of `devices` shows, or the devices that it takes.

    Parameters
    ----------
    devices, reliability
        Give one, and get the other. `devices` counts all that are tested.
    failures
        How many of the devices fail, or are allowed to.
    confidence_level
        The confidence of the bound.
    missions
        The test time, times its acceleration factor, over the mission time.
    shape, family
        The known shape beta (1 / sigma for a lognormal) and the distribution of life. They matter
        only if `missions` is not 1.

    Returns
    -------
    Demonstration
        With both `devices` and `reliability`.

    Examples
    --------
    >>> demonstrate(reliability=0.95, failures=1).devices
    93
    """
    if (devices is None) == (reliability is None):
        raise InputError("Give either the devices that were tested, or the reliability to show.")
    level = check_probability("confidence_level", confidence_level)
    failures, missions = (
        check_count("failures", failures, least=0),
        check_positive("missions", missions),
    )
    life = FAMILIES[check_choice("family", family, FAMILIES)]
    shape = None if shape is None else check_positive("shape", shape)
    if family == "exponential":
        shape = float(check_shape(family, shape or 1.0))
    assumption, shift = "", 0.0
    if missions != 1:
        if shape is None:
            raise InputError(
                f"missions is {missions:g}; give the {life.title} shape, which relates that test "
                "to one mission."
            )
        if abs(shift := shape * math.log(missions)) > _MOST_SHIFT:
            raise InputError(
                f"missions is {missions:g} and shape {shape:g}; bring them nearer to 1."
            )
        assumption = f", and their life is {life.title} with shape {shape:g}"
    if devices is None:
        wanted = check_probability("reliability", reliability)
        if (devices := devices_needed(life, shift, wanted, failures, level)) is None:
            raise InputError(
                f"That takes more than {MAX_DEVICES:,} devices; test for longer, or show less."
            )
    devices = check_count("devices", devices, least=failures + 1)
    guarantee = Guarantee(
        "finite-sample",
        "The bound is exact at any size, if the number of devices was fixed in advance, they are "
        f"independent and like those in service{assumption}.",
    )
    bound = reliability_shown(life, shift, devices, failures, level)
    return Demonstration(devices, failures, bound, level, missions, shape, family, guarantee)
