"""Random numbers that are repeatable, yet unrelated to the order or the batch of the rows."""

import zlib
from typing import Any

import numpy as np
from numpy.typing import NDArray

from surestat._core.errors import InputError
from surestat._core.types import Floats


def salted_seed(random_state: Any, y: Floats) -> int:
    """Return one integer from scikit-learn's `random_state` and a hash of the training target.

    Guarantees hold on average over random splits and draws. A fixed seed alone would set aside
    the same ranks of every file that is sorted by its target, and give a level of a category the
    same draw in every data set. The hash does not depend on the unit or the origin of `y`.
    """
    # The grid is coarse and avoids round numbers, so that a change of unit moves no value's cell.
    cells = np.rint((y - y.min()) / (np.ptp(y) or 1.0) * 1_000_003 + 0.37).astype("<u4")
    salt = zlib.crc32(cells.tobytes())
    if isinstance(random_state, np.random.RandomState):
        random_state = random_state.randint(2**31)
    try:
        return int(np.random.default_rng(random_state).integers(2**63)) ^ salt
    except (TypeError, ValueError) as error:
        raise InputError(
            f"random_state is {random_state!r}; give None, a whole number from 0 or a generator."
        ) from error


def row_uniforms(X: Floats, seed: int) -> Floats:
    """Return a number in (0, 1) for each row: uniform over seeds, and unrelated between rows."""
    salts = np.random.default_rng(seed).integers(2**64, size=X.shape[1], dtype=np.uint64)
    cells = _scramble((X + 0.0).view(np.uint64) ^ salts)  # Adding zero turns -0.0 into 0.0.
    return ((_scramble(cells.sum(axis=1)) >> 12) + 0.5) / 2**52


def _scramble(bits: NDArray[np.uint64]) -> NDArray[np.uint64]:
    """Apply the output function of SplitMix64, a bijection in which every bit moves all others."""
    bits = (bits ^ bits >> 30) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ bits >> 27) * np.uint64(0x94D049BB133111EB)
    return bits ^ bits >> np.uint64(31)
