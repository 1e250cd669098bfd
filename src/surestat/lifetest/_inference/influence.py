"""The influence function: how far the estimate moves when outcomes in one cell are replaced."""

from surestat._core.types import Floats
from surestat.lifetest._model.fitted import FittedModel


def influence(fitted: FittedModel, *, failed: bool) -> Floats:
    """Return K_i J^-1 u_i (y - F_i) dz_i/dtheta, with shape (reported parameters, cells)."""
    model = fitted.model
    likelihood = model.likelihood(fitted.gamma)
    outcomes = likelihood.outcomes(fitted.working)
    residual = outcomes.probability[1] if failed else -outcomes.probability[0]
    score = model.cells.tested * (likelihood.score_weight(outcomes) * residual)[:, 0]
    directions = model.natural.directions(fitted.natural)
    return model.reporting @ fitted.inverse_information @ (directions * score)
