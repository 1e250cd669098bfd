"""The three learners side by side, and their held-out predictions, for stacking (Breiman, 1996)."""

from dataclasses import dataclass

import numpy as np

from surestat._core.types import Floats
from surestat.conformal._learners.additive import Additive
from surestat.conformal._learners.boosting import Boosting
from surestat.conformal._learners.features import Inputs
from surestat.conformal._learners.gaussian_process import GaussianProcess, Posterior

# The smoothers, the stack and the spread use at most so many rows. The trees use all.
SMOOTHED_ROWS = 12_000


@dataclass(frozen=True)
class Ensemble:
    """An additive model, a Gaussian process and, unless the table is tiny, boosted trees."""

    additive: Additive
    process: GaussianProcess
    boosting: Boosting | None

    def __call__(self, inputs: Inputs) -> tuple[Floats, Posterior]:
        """Return each learner's predictions, (m, k, learners), and the process's uncertainty."""
        smooth, posterior = self.process(inputs.design)
        boosted = [self.boosting(inputs.trees)] if self.boosting else []
        return np.stack([self.additive(inputs.design), smooth, *boosted], axis=-1), posterior


def assemble(
    additive: tuple[Additive, Floats],
    process: tuple[GaussianProcess, Floats],
    boosting: tuple[Boosting, Floats] | None,
) -> tuple[Ensemble, Floats]:
    """Join models that come with their held-out predictions, and stack those likewise."""
    held_out = [fit[1] for fit in (additive, process, boosting) if fit]
    ensemble = Ensemble(additive[0], process[0], boosting[0] if boosting else None)
    return ensemble, np.stack(held_out, axis=-1)
