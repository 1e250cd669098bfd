"""The influence function: how far the estimate moves when outcomes in one cell are replaced."""

import numpy as np

from surestat._core.errors import NoEstimateError
from surestat._core.types import Floats
from surestat.lifetest._model.fitted import FittedModel


@np.errstate(all="ignore")
def influence(fitted: FittedModel, *, failed: bool) -> Floats:
    """Return -J^-1 times the change in each cell's gradient, with shape (parameters, cells).

    In a binomial cell the change is from the expected counts, whose gradient is 0.
    """
    model, cells = fitted.model, fitted.model.cells
    if cells.lot is not None:
        raise NoEstimateError("The influence of a cell is defined only without lots.")
    fitted.require_information()
    replaced = np.array([[failed], [not failed]]) * cells.tested
    z = model.working.at(fitted.working)[0]
    slopes = model.likelihood(fitted.gamma, replaced[..., None]).terms(z)[1]
    if not cells.scheduled:
        slopes = slopes - model.likelihood(fitted.gamma).terms(z)[1]
    scores = model.natural.directions(fitted.natural) * slopes.T
    scores = scores.reshape(len(scores), -1, len(cells)).sum(axis=1)
    return -model.reporting @ fitted.inverse_information @ scores
