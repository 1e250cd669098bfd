"""Linear algebra for batches of small symmetric matrices, with the batch on the last axis."""

import numpy as np
from scipy.linalg.lapack import dposv

from surestat._core.types import Floats, Mask

# Curvature below this share of the loss's scale counts as none.
FLAT = 1e-10
# Above this many unknowns, one call of LAPACK for each system beats elimination along the batch.
_MOST_TO_ELIMINATE = 20


def gram(left: Floats, right: Floats, weights: Floats) -> Floats:
    """Return the sum over points of weight * left right', with the smaller temporary."""
    if weights.shape[1] == 1:
        return (left * weights.T).dot(right.T)[:, :, None]
    if weights.shape[1] < len(right):
        return ((left * weights.T[:, None]) @ right.T).transpose(1, 2, 0)
    return (left[:, None] * right) @ weights


def solve_one(matrix: Floats, vector: Floats, floor: float) -> tuple[Floats, bool]:
    """Return what `solve` does, for a batch of one."""
    if not len(vector):
        return vector, True
    factor, solution, failure = dposv(matrix[..., 0], vector)
    if failure:
        return solution * np.nan, False
    return solution, min(factor.diagonal().tolist()) ** 2 > floor


def solve(matrix: Floats, vector: Floats, floor: float) -> tuple[Floats, Mask]:
    """Solve symmetric systems (n, n, batch), and say which have all pivots above `floor`.

    For many small systems, Gauss-Jordan elimination runs along the batch: LAPACK would be called
    once for each, and numpy's Cholesky factorisation fails as a whole if one is indefinite.
    """
    if vector.shape[1] == 1:
        solution, definite = solve_one(matrix, vector, floor)
        return solution, np.array([definite])
    if len(vector) > _MOST_TO_ELIMINATE:
        each = (solve(matrix[..., [i]], vector[:, [i]], floor) for i in range(vector.shape[1]))
        solutions, verdicts = zip(*each, strict=True)
        return np.hstack(solutions), np.hstack(verdicts)
    system = np.concatenate([matrix, vector[:, None]], axis=1)
    pivots = np.empty(vector.shape)
    for j, equation in enumerate(system):
        pivots[j] = pivot = equation[j]
        scaled = equation / pivot
        system -= system[:, j, None] * scaled
        equation[...] = scaled
    return system[:, -1], np.minimum.reduce(pivots, initial=np.inf) > floor
