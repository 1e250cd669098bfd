"""Gradient-boosted trees from LightGBM, one model for each fold of a cross-validation.

The folds grow in step and stop together, when their held-out loss stops falling. That gives
held-out predictions for the stack, and the folds' average predicts new rows with no refit.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from surestat._core.errors import warn
from surestat._core.types import Floats

_FEWEST_ROWS = 30
_MOST_ROUNDS = 600
_MOST_LEAVES_A_ROUND = 200  # over all the classes, which bounds the size of the model
_ROUNDS_A_CHECK = 4
_PATIENCE = 16  # rounds without a gain
_LEAST_GAIN = 0.002  # as a share of the loss
_ROWS_A_THREAD = 20_000  # Smaller tables gain nothing from another thread.


@dataclass(frozen=True)
class Boosting:
    """The folds' models, of which the first `rounds` rounds count."""

    boosters: list[Any]
    rounds: int

    def __call__(self, trees: NDArray[np.float32]) -> Floats:
        """Return the mean of the folds' predictions, (m, k), as log odds for classes."""
        return np.mean([_raw(booster, trees, self.rounds) for booster in self.boosters], axis=0)


def fit_boosting(
    trees: NDArray[np.float32], target: NDArray[Any], held_rows: int, workers: int, **options: Any
) -> tuple[Boosting, Floats] | None:
    """Return the model and held-out predictions of the first `held_rows` rows, (held_rows, k).

    The result is None if there is too little to learn from, or LightGBM cannot be loaded.
    `options` are LightGBM's parameters, and replace our defaults.
    """
    n = len(target)
    if n < _FEWEST_ROWS or not trees.shape[1] or (lightgbm := _lightgbm()) is None:
        return None
    parameters = _defaults(n, options.get("num_class", 1), workers) | options
    data = lightgbm.Dataset(trees, target, params=parameters).construct()
    # With many rows beyond the held ones, fewer folds lose little training data.
    count = 4 if n < 2 * held_rows else 2 if n < 4 * held_rows else 1
    folds = np.array_split(np.arange(held_rows), count)
    boosters = [
        lightgbm.Booster(parameters, data.subset(np.delete(np.arange(n), fold))).add_valid(
            data.subset(fold), "held out"
        )
        for fold in folds
    ]
    rounds = _grow(boosters)
    held_out = [_raw(b, trees[fold], rounds) for b, fold in zip(boosters, folds, strict=True)]
    return Boosting([b.free_dataset() for b in boosters], rounds), np.concatenate(held_out)


def _defaults(rows: int, trees_a_round: int, workers: int) -> dict[str, Any]:
    """Return LightGBM's parameters. More rows can bear larger trees, and finer bins."""
    leaves = max(np.clip(rows // 40, 4, 24), min(np.sqrt(rows) / 6, 96))
    subsampled = rows < 20_000  # Random subsamples steady the trees of a smaller table.
    return {
        "objective": "l2",
        "learning_rate": 0.09 if subsampled else 0.12,
        "bagging_fraction": 0.7 if subsampled else 1.0,
        "bagging_freq": 1,
        "num_leaves": int(min(leaves, _MOST_LEAVES_A_ROUND / trees_a_round)),
        "min_data_in_leaf": 5 if subsampled else 20,
        "feature_fraction": 0.6,
        "lambda_l2": 1,
        "max_bin": 63 if rows < 1500 else 127 if rows < 20_000 else 255,
        "min_data_in_bin": 1,
        "feature_pre_filter": False,
        "num_threads": int(np.clip(rows // _ROWS_A_THREAD, 1, workers)),
        # These two make the trees the same on any number of threads.
        "deterministic": True,
        "force_col_wise": True,
        "verbose": -1,
    }


def _grow(boosters: list[Any]) -> int:
    """Add trees to every fold, and return the number of rounds that did best."""
    best, least = 0, np.inf
    for rounds in range(_ROUNDS_A_CHECK, _MOST_ROUNDS + 1, _ROUNDS_A_CHECK):
        for booster in boosters:
            for _ in range(_ROUNDS_A_CHECK):
                booster.update()
        loss = sum(booster.eval_valid()[0][2] for booster in boosters)
        if loss < (1 - _LEAST_GAIN) * least:
            best, least = rounds, loss
        elif rounds - best >= _PATIENCE:
            break
    return best


def _raw(booster: Any, trees: NDArray[np.float32], rounds: int) -> Floats:
    scores = booster.predict(trees, num_iteration=rounds, raw_score=True, num_threads=1)
    return scores.reshape(len(trees), -1)


def _lightgbm() -> Any:
    try:
        import lightgbm
    except OSError:
        warn(
            "LightGBM cannot be loaded, which usually means that the OpenMP library is missing: "
            "run `brew install libomp` on macOS, or install libgomp on Linux. The model is fitted "
            "without boosted trees, so its sets keep their guarantee but may be wider."
        )
        return None
    return lightgbm
