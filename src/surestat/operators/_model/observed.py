"""The plain sums of the records, and the reasons for which they cannot give a kernel."""

import numpy as np

from surestat._core.errors import NoEstimateError
from surestat.operators._design.passes import Passes
from surestat.operators._design.sums import Sums
from surestat.operators._input.records import ROW, Records
from surestat.operators._input.times import AS_THEY_STAND
from surestat.operators._noise.autoregression import WHITE

_MIN_ROWS = 3


def observed_sums(passes: Passes, intercept: bool) -> tuple[Sums, int]:
    """Return the sums and the number of records, if every input varies over enough rows."""
    sums, count = passes.sums(WHITE)
    needed = _MIN_ROWS + intercept + len(passes.records.covariates)
    if sums.rows < needed:
        step = passes.records.step
        timed = f" Each missing step of {step} is a gap. {AS_THEY_STAND}"
        raise NoEstimateError(
            f"Only {sums.rows} points have an output and no gap in their stencil of inputs, and a "
            f"fit needs at least {needed}. Use fewer lags or fill the gaps in the "
            f"input.{timed if step not in (None, ROW) else ''}"
        )
    names = passes.records.inputs
    for name, varies in zip(names, np.split(sums.varies()[: sums.lags], len(names)), strict=True):
        if not varies.any():
            raise NoEstimateError(
                f"The input {name!r} is constant, or the operator makes it so, and it says nothing "
                "about the shape of the kernel. Use an input that varies."
            )
    return sums, count


def check_output(sums: Sums, records: Records, intercept: bool) -> None:
    """Refuse an output that does not vary."""
    if not sums.varies()[-1] and (intercept or sums.mean[-1] == 0):
        raise NoEstimateError(
            f"The output {records.output!r} is constant, so there is no response to learn."
        )
