"""Other two-sample tests, each a map from ``(x, y, rng)`` to a p-value."""

import numpy as np
import pandas as pd
from numpy.random import Generator
from scipy import stats
from scipy.spatial.distance import pdist, squareform

from benchmarks.twosample.alternatives import Array

_PERMUTATIONS = 499


def energy(x: Array, y: Array, rng: Generator) -> float:
    """Return the permutation p-value of the energy distance between samples of one size."""
    signs = _signs(len(x), rng)
    distances = squareform(pdist(np.vstack([x, y]))).astype(np.float32)
    statistics = -(signs @ distances * signs).sum(axis=1)
    return float(np.mean(statistics >= statistics[0]))


def mmdagg(x: Array, y: Array, rng: Generator) -> float:
    """Aggregate MMD tests over 10 Gaussian and 10 Laplace bandwidths, after Schrab et al. (2023).

    This is our own short version of MMDAgg, for samples of one size. The bandwidths span the
    distances between the samples, and the smallest of the 20 p-values is calibrated by permutation.
    """
    signs, statistics = _signs(len(x), rng), []
    for metric, power in (("euclidean", 2), ("cityblock", 1)):
        distances = squareform(pdist(np.vstack([x, y]), metric)).astype(np.float32)
        between = distances[: len(x), len(x) :]
        least = between.min() if between.min() >= 0.1 else max(np.quantile(between, 0.05), 0.1)
        for width in np.geomspace(least / 2, 2 * max(between.max(), 0.3), 10, dtype=np.float32):
            kernel = np.exp(-np.minimum((distances / width) ** power, 40))
            np.fill_diagonal(kernel, 0)
            statistics.append((signs @ kernel * signs).sum(axis=1))
    smallest = stats.rankdata(-np.array(statistics), "max", axis=1).min(axis=0)
    return float(np.mean(smallest <= smallest[0]))


def ks_bonferroni(x: Array, y: Array, _: Generator) -> float:
    """Return the smallest per-column p-value, times the number of columns."""
    widest = stats.ks_2samp(x, y, method="asymp").statistic.argmax()
    return stats.ks_2samp(x[:, widest], y[:, widest]).pvalue * x.shape[1]


def classifier(x: pd.DataFrame, y: pd.DataFrame, rng: Generator) -> float:
    """Fit LightGBM's defaults on half of the rows, and test its scores' ranks on the other half."""
    from lightgbm import LGBMClassifier

    pooled = pd.concat([x, y], ignore_index=True)
    pooled = pooled.astype(dict.fromkeys(pooled.select_dtypes(object), "category"))
    in_y = np.arange(len(pooled)) >= len(x)
    train, test = np.array_split(rng.permutation(len(pooled)), 2)
    model = LGBMClassifier(n_jobs=1, verbose=-1).fit(pooled.iloc[train], in_y[train])
    scores = model.predict_proba(pooled.iloc[test])[:, 1]
    return stats.mannwhitneyu(scores[in_y[test]], scores[~in_y[test]], alternative="greater").pvalue


def _signs(rows: int, rng: Generator) -> Array:
    """Return the observed labels as +1 and -1, then their permutations."""
    signs = np.repeat(np.float32([1, -1]), rows)
    return np.vstack([signs, rng.permuted(np.tile(signs, (_PERMUTATIONS, 1)), axis=1)])
