"""What conformal and naive intervals tend to when columns and rows grow together.

The model is that of Gibbs and Candes (arXiv 2502.20579). A row is ``x = scale * w`` with standard
normal w in d dimensions, ``y = x @ b + noise * z``, and d / n tends to `ratio`. Two numbers then
describe a fit: its `error` N = |fitted b - b|, and the constant `c`. A new row's residual R is
normal given its scale, with variance noise^2 + scale^2 N^2. A training row has been fitted, and so
shows the smaller residual v with ``v + scale^2 c loss'(v) = R``: the proximal map of R. An interval
made of such residuals is too narrow, and full conformal prediction widens it by just R - v.
"""

from surestat.conformal.theory._limit import Limit
from surestat.conformal.theory._models import (
    general_loss,
    huber,
    lasso,
    pseudo_huber,
    quantile,
    ridge,
)

__all__ = ["Limit", "general_loss", "huber", "lasso", "pseudo_huber", "quantile", "ridge"]
