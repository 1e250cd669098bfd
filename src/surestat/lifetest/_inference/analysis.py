"""An analysis: the cells, the options that were asked for, and the model that they led to."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from surestat._core.execution.threads import serial_blas
from surestat._core.types import Floats
from surestat.lifetest._inference.gamma import Gamma, choose_and_fit
from surestat.lifetest._input.cells import Cells
from surestat.lifetest._likelihood.base import BLOCK
from surestat.lifetest._model.fitted import FittedModel
from surestat.lifetest._model.model import Model, Shape


@dataclass(frozen=True, eq=False)
class Specification:
    """The checked options of `fit`. `use` holds one value for each stress."""

    family: str
    shape: Shape
    gamma: Gamma
    use: Floats | None
    workers: int | None


@dataclass(frozen=True, eq=False)
class Analysis:
    """The model fitted under a specification."""

    specification: Specification
    fitted: FittedModel
    gamma_reason: str

    @property
    def cells(self) -> Cells:
        """The data."""
        return self.fitted.model.cells

    @cached_property
    def maximum_likelihood(self) -> "Analysis":
        """The same model at gamma 0."""
        return self.changed(gamma=0.0) if self.fitted.gamma else self

    def changed(self, cells: Cells | None = None, **options: Any) -> "Analysis":
        """Return the analysis of other cells, or under other options."""
        return analyse(cells or self.cells, replace(self.specification, **options))


def analyse(cells: Cells, specification: Specification) -> Analysis:
    """Fit the specified model, or raise `NoEstimateError`."""
    model = Model(cells, specification.family, specification.shape, specification.workers)
    with serial_blas(len(cells) > BLOCK):
        return Analysis(
            specification, *choose_and_fit(model, specification.gamma, specification.use)
        )
