"""Exact failure times, and survivors that are censored on the right.

With the hazard h of z, a device seen until z adds log R(z) to the log-likelihood. If it failed
there it adds log h(z) + log(dz / d log t) too, and dz / d log t is the shape beta.
"""

import numpy as np

from surestat._core.types import Floats
from surestat.lifetest._likelihood.base import Derivatives, Likelihood
from surestat.lifetest._likelihood.families import Hazard


class FailureTimes(Likelihood):
    """A cell has two points: z at its time, and beta."""

    def terms(self, z: Floats) -> Derivatives:
        failed, cells = self.counts[0], self.counts.shape[1]
        hazard = self.family.hazard(z[:cells])
        losses, first, second = exact_terms(hazard, z[cells:], failed + self.counts[1], failed)
        return losses, np.concatenate(first), np.concatenate(second)


def exact_terms(
    hazard: Hazard, beta: Floats, seen: Floats, failed: Floats
) -> tuple[Floats, list[Floats], list[Floats]]:
    """Return the losses of devices `seen` until a time, of which some `failed` just then.

    The first and the second derivatives each come as a pair: in z, and in beta.
    """
    expected, per_beta = seen * hazard.rate, failed / beta
    losses = -(seen * hazard.log_survival + failed * (hazard.log + np.log(beta)))
    first = [expected - failed * hazard.slope, -per_beta]
    return losses, first, [expected * hazard.slope - failed * hazard.curvature, per_beta / beta]
