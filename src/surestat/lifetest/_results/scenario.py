"""A model at given parameters on a given design: all that is known before any outcome is seen."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, ClassVar

import numpy as np

from surestat._core.checks import check_count
from surestat._core.reporting.guarantee import Guarantee
from surestat._core.reporting.result import Result
from surestat._core.reporting.summary import Summary, Table
from surestat._core.types import Floats, Seed
from surestat.lifetest._inference.hypotheses import Hypothesis
from surestat.lifetest._inference.influence import influence
from surestat.lifetest._inference.settings import MAX_RESAMPLES
from surestat.lifetest._model.fitted import FittedModel
from surestat.lifetest._model.model import Shape
from surestat.lifetest._planning.power import asymptotic_power, devices_for_power, simulated_power
from surestat.lifetest._results.cell_table import CellTable

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True, eq=False, repr=False)
class Scenario(Result):
    """Parameters and a design. Get one from `assume`; every `Fit` is one too.

    Attributes
    ----------
    params, stderr
        The coefficients of log scale and log shape, and their standard errors from the sandwich
        J^-1 C J^-1 at this gamma.
    """

    gamma: float
    params: dict[str, float]
    _fitted: FittedModel

    _derived: ClassVar[tuple[str, ...]] = ("stderr", "family", "shape", "cells", "guarantee")

    @property
    def family(self) -> str:
        """The name of the lifetime family."""
        return self._fitted.model.family_name

    @property
    def shape(self) -> Shape:
        """``"constant"``, ``"varying"``, or the value at which the shape is fixed."""
        return self._fitted.model.shape

    @property
    def devices(self) -> int:
        """The number of distinct devices."""
        return self._fitted.model.cells.devices

    @property
    def guarantee(self) -> Guarantee:
        """What the standard errors and the power rest on."""
        return Guarantee(
            "asymptotic",
            "Standard errors and power are right in the limit of many devices a cell, if the "
            "devices are independent and the assumed model and parameters are true.",
        )

    @cached_property
    def covariance(self) -> Floats:
        """The covariance matrix of the estimator, in the order of `params`."""
        return (
            self._fitted.model.reporting @ self._fitted.covariance @ self._fitted.model.reporting.T
        )

    @cached_property
    def stderr(self) -> dict[str, float]:
        """The standard errors, keyed like `params`."""
        return self._fitted.model.by_name(np.sqrt(np.diag(self.covariance)))

    @cached_property
    def cells(self) -> CellTable:
        """The merged cells, with the model's probability and the weight of each."""
        return CellTable.of(self._fitted)

    def influence(self, *, failed: bool = True) -> dict[str, Floats]:
        """Return the influence function of each parameter, with one value per cell.

        If a share eps of a cell's outcomes is replaced by failures (or survivors), the estimate
        moves by eps times this. For one device, eps is one over the cell's number.
        """
        return dict(zip(self.params, influence(self._fitted, failed=failed), strict=True))

    def power(
        self,
        hypothesis: Hypothesis,
        *,
        devices: int | None = None,
        significance: float = 0.05,
        n_resamples: int | None = None,
        rng: Seed = None,
    ) -> float:
        """Return the chance that the Wald test rejects `hypothesis` if these parameters are true.

        `devices` rescales the design. The power is that of a noncentral chi-square, or with
        `n_resamples` a simulated share, in which a test without an estimate does not reject.
        """
        size = 1.0 if devices is None else check_count("devices", devices) / self.devices
        if n_resamples is None:
            return asymptotic_power(self._fitted, hypothesis, size, significance)
        runs = check_count("n_resamples", n_resamples, most=MAX_RESAMPLES)
        return simulated_power(self._fitted, hypothesis, size, significance, runs, rng)

    def sample_size(
        self, hypothesis: Hypothesis, *, power: float = 0.8, significance: float = 0.05
    ) -> int:
        """Return the number of devices, in this design's proportions, that gives this `power`."""
        return devices_for_power(self._fitted, hypothesis, power, significance)

    def summary(self) -> Summary:
        """Return the failures to expect, and the standard errors."""
        answer = (
            f"Under the assumed {self._fitted.model.family.title} model, "
            f"{self.cells.tested @ self.cells.probability:,.1f} of the {self.devices:,} devices "
            "are expected to fail."
        )
        rows = [(name, value, self.stderr[name]) for name, value in self.params.items()]
        table = Table(f"At gamma {self.gamma:g}", ("parameter", "assumed", "std. error"), rows)
        return Summary("Assumed life test", answer, self.guarantee, [table])

    def plot(self) -> "Figure":
        """Draw the influence of one stray failure in each cell."""
        from surestat.lifetest._report.plots import plot_influence

        per_failure = {name: v / self.cells.tested for name, v in self.influence().items()}
        return plot_influence(self.cells.probability, per_failure)
