"""The kernels of several outputs."""

from collections.abc import Hashable, Iterator, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from surestat._core.checks import listing
from surestat._core.reporting.guarantee import Guarantee
from surestat._core.reporting.result import Result, to_json
from surestat._core.reporting.summary import Summary, Table
from surestat.operators._design.stencils import Convolution
from surestat.operators._report import wording
from surestat.operators._report.result import KernelFit

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_OUTPUTS_SHOWN = 20


@dataclass(frozen=True, eq=False, repr=False)
class KernelFits(Result, Mapping[Hashable, KernelFit]):
    """A mapping from the name of each output to its `KernelFit`. It prints and plots as a whole."""

    _fits: dict[Hashable, KernelFit]

    def __getitem__(self, name: Hashable) -> KernelFit:
        return self._fits[name]

    def __iter__(self) -> Iterator[Hashable]:
        return iter(self._fits)

    def __len__(self) -> int:
        return len(self._fits)

    @property
    def guarantee(self) -> Guarantee:
        """What holds for all outputs. Each fit has its own guarantee too."""
        if doubted := self._doubted():
            first = self[doubted[0]].guarantee.statement
            return Guarantee("none", f"There is none for {listing(doubted)}. {first}")
        shared = next(iter(self.values())).guarantee
        return Guarantee(shared.kind, f"For each output by itself: {shared.statement}")

    def to_table(self, confidence_level: float = 0.95) -> dict[str, Any]:
        """Return columns for a frame, with one row for each output, input and lag."""
        tables = [fit.to_table(confidence_level) for fit in self.values()]
        names = [str(name) for name, own in zip(self, tables, strict=True) for _ in own["lag"]]
        columns = {key: np.concatenate([own[key] for own in tables]) for key in tables[0]}
        return {"output": names} | columns

    def to_dict(self) -> dict[str, Any]:
        """Return each output's fit as strict JSON data, under "outputs"."""
        return {"outputs": to_json(self._fits), "guarantee": to_json(self.guarantee)}

    def summary(self) -> Summary:
        """Return the outputs that the inputs explain best, each with its total effect."""
        ranked = sorted(self.values(), key=lambda fit: -fit.r_squared)
        best, doubted = ranked[0], self._doubted()
        answer = (
            f"Of {len(self):,} outputs, {best.output!r} follows {listing(best.inputs)} most "
            f"closely: the fit explains {best.r_squared:.1%} of its variation, and "
            f"{np.median([fit.r_squared for fit in ranked]):.1%} for the median output."
        )
        if doubted:
            answer = f"The data break a premise for {listing(doubted)}: see each fit. {answer}"
        some = f", for the {_OUTPUTS_SHOWN} best explained" * (len(self) > _OUTPUTS_SHOWN)
        rows = [row for fit in ranked[:_OUTPUTS_SHOWN] for row in _rows(fit)]
        header: tuple[str, ...] = ("output", "input", "R squared", "peak lag")
        header += ("gain", "lower", "upper") * isinstance(best.operator, Convolution)
        header += ("held-out error",) * (best.hold_out is not None)
        tables = [Table(f"Each output's response{some}", header, rows)]
        notes = []
        if edited := [name for name, fit in self.items() if fit.left_out]:
            notes.append(f"Cells were left out for {listing(edited)}; each fit names its own.")
        notes.append(wording.gaps(best.missing, best.rows_lost, best.rows))
        return Summary(
            "The kernels of several outputs", answer, self.guarantee, tables, [*filter(None, notes)]
        )

    def plot(self) -> "Figure":
        """Draw the kernels of all outputs, in their order."""
        from surestat.operators._report.plot import MOST_INPUTS, plot_kernels

        first = next(iter(self.values()))
        lags = np.unique(np.concatenate([fit.lags for fit in self.values()]))
        kernels = np.full((len(first.inputs), len(self), len(lags)), np.nan)
        for index, fit in enumerate(self.values()):
            kernels[:, index, np.searchsorted(lags, fit.lags)] = fit.kernel
        by_input = dict(zip(first.inputs[:MOST_INPUTS], kernels, strict=False))
        return plot_kernels(lags, by_input, list(self), wording.lag_axis(first._names.clock))

    def _doubted(self) -> list[Hashable]:
        return [name for name, fit in self.items() if fit._fitted.doubts]


def _rows(fit: KernelFit) -> Iterator[tuple[Any, ...]]:
    for index, name in enumerate(fit.inputs):
        row: tuple[Any, ...] = (str(fit.output), str(name), fit.r_squared, fit._peak(index))
        if isinstance(fit.operator, Convolution):
            gain = fit.gain(input=name)
            row += (gain.value, gain.low, gain.high)
        yield row if fit.hold_out is None else (*row, fit.hold_out.rmse)
