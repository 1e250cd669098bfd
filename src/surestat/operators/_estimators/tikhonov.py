"""Tikhonov regularisation, as a filter on the eigenvalues: ridge and DARTR.

DARTR is from Lu, Lang and An (2022). Generalised cross-validation (Golub, Heath and Wahba, 1979)
chooses the penalty.
"""

import numpy as np

from surestat._core.errors import warn
from surestat._core.types import Floats
from surestat.operators._design.sums import Equations
from surestat.operators._estimators.estimate import Estimate
from surestat.operators._estimators.spectrum import Spectrum

# Below this share of the largest eigenvalue, a mode that fits noise by chance ruins the kernel.
_SMALLEST_CUT = 1e-10


def ridge(equations: Equations, inputs: int) -> Estimate:
    """Penalise the sum of squares of the kernel, with each input scaled to the same size."""
    scales = equations.input_scales(inputs)
    values, vectors = np.linalg.eigh(equations.normal / np.outer(scales, scales))
    excited = values > 2e-16 * len(values) * values[-1]
    return _damped(equations, values[excited], vectors[:, excited] / scales[:, None], power=1)


def dartr(equations: Equations) -> Estimate:
    """Penalise the norm of the normal operator's own Hilbert space, sum theta_k^2 / lambda_k."""
    spectrum = Spectrum.of(equations.normal)
    rank = spectrum.rank
    return _damped(equations, spectrum.eigenvalues[:rank], spectrum.eigenvectors[:, :rank], power=2)


def _damped(equations: Equations, values: Floats, vectors: Floats, power: int) -> Estimate:
    """Keep the share 1 / (1 + (cut / lambda)^power) of each mode; GCV chooses the cut."""
    modes = vectors / np.sqrt(values)
    energies = (equations.moment @ modes) ** 2
    floor = _SMALLEST_CUT * values.max()
    cuts = np.geomspace(max(1e-8 ** (1 / power) * values.min(), floor), 1e3 * values.max(), 200)
    kept = 1 / (1 + (cuts[:, None] / values) ** power)
    residuals = equations.left_after(energies.sum()) + (1 - kept) ** 2 @ energies
    best = np.argmin(residuals / np.maximum(equations.rows - kept.sum(axis=1), 1e-9) ** 2)
    if best == len(cuts) - 1 or (best == 0 and values.min() < floor):
        warn(
            f"Cross-validation chose the {'largest' if best else 'smallest'} penalty on offer, so "
            "the kernel may be poorly tuned. The method 'evidence' needs no such choice."
        )
    return Estimate.from_root(modes * np.sqrt(kept[best]), equations, kept[best].sum())
