"""What the inputs can and cannot tell about a kernel. Its costly parts are computed on demand."""

from collections.abc import Hashable
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from surestat._core.reporting.guarantee import Guarantee
from surestat._core.reporting.result import Result
from surestat._core.reporting.summary import Summary, Table
from surestat._core.types import Floats, Integers, Mask
from surestat.operators._design.sums import Equations
from surestat.operators._estimators.estimate import Estimate
from surestat.operators._estimators.spectrum import (
    Spectrum,
    eigenvalues_of,
    exploration_of,
    rank_if_clearly_full,
)

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from surestat.operators._report.plot import IdentifiabilityCurves


@dataclass(frozen=True, eq=False, repr=False)
class Identifiability(Result):
    """Explored lags, spectrum, degrees of freedom and null directions of a fit.

    Vectors and matrices run over the lags of all inputs, end to end. The fit itself may have
    more columns, for the kernel's tail, which follow each input's lags.
    """

    _lags: range
    _inputs: tuple[Hashable, ...]
    _raw: Equations
    _scale: float
    _whitened: Equations
    _estimate: Estimate
    _input_lags: tuple[range, ...] = ()

    _derived = (
        "exploration",
        "explored",
        "eigenvalues",
        "rank",
        "null_dimension",
        "effective_dof",
        "guarantee",
    )

    @property
    def guarantee(self) -> Guarantee:
        """These figures describe the data, and estimate nothing."""
        return Guarantee("none", "These figures describe the inputs that were fitted, no others.")

    @property
    def exploration(self) -> Floats:
        """The exploration measure: each lag's share of the energy of g[u]."""
        return exploration_of(self._normal)

    @property
    def explored(self) -> Mask:
        """Whether the inputs reach each lag at all."""
        return self.exploration > 0

    @cached_property
    def eigenvalues(self) -> Floats:
        """The eigenvalues of the normal operator, largest first; 0 below the numerical rank."""
        return eigenvalues_of(self._normal) * self._scale

    @cached_property
    def spectrum(self) -> Spectrum:
        """The eigenpairs of the normal operator, with their norms."""
        return Spectrum.of(self._normal * self._scale)

    @cached_property
    def rank(self) -> int:
        """The number of directions of the kernel that the inputs excite."""
        return rank_if_clearly_full(self._normal) or int(np.count_nonzero(self.eigenvalues))

    @property
    def null_dimension(self) -> int:
        """The number of directions that leave no trace in the output."""
        return int(self._unknown.sum()) - self.rank

    @property
    def null_directions(self) -> Floats:
        """(null_dimension, lags) kernels that leave no trace; along them the prior alone speaks."""
        unexplored = np.equal.outer(
            np.flatnonzero(self._unknown & ~self.explored), np.arange(len(self.explored))
        )
        return np.vstack([self.spectrum.eigenvectors[:, self.rank :].T, unexplored])

    @property
    def mode_errors(self) -> Floats:
        """The standard error of the kernel's coefficient on each excited mode, fitted by itself."""
        modes = self.spectrum.eigenvectors[:, : self.rank]
        information = np.einsum("lk,lk->k", modes, self._on_lags(self._whitened.normal) @ modes)
        return np.sqrt(self._estimate.noise_variance / np.abs(information))

    @cached_property
    def effective_dof(self) -> float:
        """How many numbers the fit takes from the data: the trace of the resolution matrix."""
        return float(np.vdot(self._estimate.root[self._shown], self._mapped_root[self._shown]))

    @property
    def resolution(self) -> Floats:
        """(lags, lags) matrix that turns the true kernel into the resolved one."""
        return self._estimate.root[self._shown] @ self._mapped_root[self._shown].T

    def _resolve(self, kernel: Floats) -> Floats:
        """Blur a kernel, taking the fitted tail for its own."""
        whole = self._estimate.kernel.copy()
        whole[self._shown] = kernel
        return self._estimate.root[self._shown] @ (whole @ self._mapped_root)

    def _covariance(self) -> Floats:
        root, rest = (part[self._shown] for part in self._estimate.covariance_parts())
        return root @ root.T + np.diag(rest)

    @cached_property
    def _shown(self) -> Integers:
        """The fit's columns that are not in the tail."""
        columns = np.arange(len(self._raw.normal)).reshape(len(self._inputs), -1)
        return columns[:, : len(self._lags)].ravel()

    @cached_property
    def _unknown(self) -> Mask:
        """The lags that each input has. At any others its kernel is zero by choice."""
        each = self._input_lags or [self._lags] * len(self._inputs)
        return np.concatenate([np.isin(self._lags, own) for own in each])

    @cached_property
    def _normal(self) -> Floats:
        return self._on_lags(self._raw.normal)

    def _on_lags(self, matrix: Floats) -> Floats:
        no_tail = len(self._shown) == len(matrix)
        return matrix if no_tail else matrix[np.ix_(self._shown, self._shown)]

    @cached_property
    def _mapped_root(self) -> Floats:
        return self._whitened.normal @ self._estimate.root

    @cached_property
    def _sampling_root(self) -> Floats:
        """A root of sigma^2 H A H, the covariance of the estimate around the resolved kernel."""
        root = self._estimate.root
        values, vectors = np.linalg.eigh(root.T @ self._mapped_root)
        spread = np.sqrt(self._estimate.noise_variance * values.clip(0))
        return root[self._shown] @ (vectors * spread)

    def words(self) -> str:
        """Say in a few sentences what the data determine."""
        unknowns, unexplored = self._unknown.sum(), np.count_nonzero(self._unknown & ~self.explored)
        text = f"The data determine about {self.effective_dof:,.0f} of the {unknowns:,} unknowns"
        if not self.null_dimension:
            return f"{text}, and the inputs excite every direction."
        never = f", among them {unexplored:,} lags that are never explored" if unexplored else ""
        return (
            f"{text}. The inputs leave {self.null_dimension:,} directions unidentified{never}: "
            "there the kernel comes from the prior or penalty alone. Rougher inputs or more rows "
            "would help."
        )

    def summary(self) -> Summary:
        """Return the same in words and figures."""
        rows = [
            ("explored lags", int(np.count_nonzero(self.explored))),
            ("numerical rank", self.rank),
            ("null directions", self.null_dimension),
            ("effective degrees of freedom", self.effective_dof),
            ("largest eigenvalue", self.eigenvalues[0]),
            ("smallest eigenvalue above rounding", self.eigenvalues[self.rank - 1]),
        ]
        table = Table("Identifiability", ("quantity", "value"), rows)
        return Summary("What the data can identify", self.words(), self.guarantee, [table])

    def plot(self) -> "Figure":
        """Draw the exploration measure, the spectrum, and how much of each lag is resolved."""
        from surestat.operators._report.plot import plot_identifiability

        return plot_identifiability(self._curves())

    def _curves(self) -> "IdentifiabilityCurves":
        from surestat.operators._report.plot import IdentifiabilityCurves

        excited, resolution = self.eigenvalues[: self.rank], np.diag(self.resolution)
        return IdentifiabilityCurves(
            self._lags, self._inputs, self.exploration, resolution, excited, self.effective_dof
        )
