"""The entry for calculations at assumed parameters."""

from collections.abc import Hashable, Mapping
from typing import Any

import numpy as np

from surestat._core.checks import check_positive, listing
from surestat._core.errors import InputError
from surestat.lifetest._input.reading import read_cells
from surestat.lifetest._input.roles import Roles
from surestat.lifetest._model.fitted import FittedModel
from surestat.lifetest._model.model import Model, Shape, check_shape
from surestat.lifetest._results.scenario import Scenario


def assume(
    design: Any,
    params: Mapping[str, float],
    *,
    time: Hashable = "time",
    tested: Hashable | None = "tested",
    stress: Mapping[Any, str] | None = None,
    family: str = "loglogistic",
    shape: Shape = "constant",
    gamma: float = 0.0,
) -> Scenario:
    """Take `params` as true on a `design`, for standard errors, influence, power and sample size.

    Parameters
    ----------
    design
        A table of one-shot cells as for `fit`, which needs no column of failures.
    params
        A value for each coefficient, named as in `Fit.params`.
    time, tested, stress, family, shape
        As in `fit`.
    gamma
        The tuning constant of the estimator whose properties are wanted.

    Returns
    -------
    Scenario
        With `stderr`, `influence`, `power` and `sample_size`.

    Raises
    ------
    NoEstimateError
        If the design would not identify the model at these parameters.
    """
    model = Model(
        read_cells(design, Roles(time=time, failed=None, tested=tested), stress),
        family,
        check_shape(family, shape),
    )
    if not isinstance(params, Mapping) or set(params) != set(model.names):
        raise InputError(f"params is {params!r}; give values for {listing(model.names, 12)}.")
    reported = np.array([[params[name]] for name in model.names], dtype=float)
    gamma = check_positive("gamma", gamma, allow_zero=True)
    truth = FittedModel(model, gamma, model.to_working(model.from_reported(reported)))
    truth.require_information()
    return Scenario(gamma, model.by_name(reported), truth)
