"""The statistics that are fused, each aimed at one kind of change, and their weights.

A sum of squared z-scores finds a change that is spread over many features; a maximum finds one
that sits in a few. The weights were chosen for mean power on the tuning alternatives of
``benchmarks/twosample``. They affect the power only, never the level.

The filtered sums are spectrally regularised MMD statistics (Hagrass, Sriperumbudur and Li, 2024).
"""

from collections.abc import Callable, Iterator
from typing import TypeAlias

import numpy as np

from surestat._core.types import Floats
from surestat.twosample._omnibus.features.encoding import Encoding
from surestat.twosample._omnibus.features.grid import LOCATION, TAILS
from surestat.twosample._omnibus.statistics.marginals import ColumnFeatures, join_columns
from surestat.twosample._omnibus.statistics.standardise import Standardiser
from surestat.twosample._omnibus.statistics.tails import Tails, tail_statistic

# Maps (bins, labellings) contrasts to one value for each labelling.
Statistic: TypeAlias = Callable[[Floats], Floats]

# The prior weight of each candidate in the fusion.
WEIGHTS = {
    "one column": 8,
    "common drift": 1.5,
    "common tails": 0.5,
    "one column's ties": 8,
    "ties": 9,
    "common ties": 8,
    "shift along wide axes": 12,
    "shift along any axis": 5,
    "odd rows": 6,
    "covariances": 2,
    "one covariance": 2,
    "one nonlinear dependence": 0.3,
    "fine structure": 7,
    "neighbourhoods": 6,
    "one cluster": 10,
    "one small cluster": 15,
    "noise": 5,
    "local noise": 2.5,
    "row sizes": 3,
    "outliers": 15,
    "rare values": 15,
    "surprising rows": 40,
    "one segment": 12,
}
# These need many rows. Below this number their weights shrink, a little faster than the rows do.
_NEED_ROWS = ("rare values", "surprising rows", "one segment", "one small cluster")
_ENOUGH_ROWS, _SHRINKAGE = 8000, 1.3
# Showalter's lam, relative to the largest eigenvalue: directions well above it are whitened.
_SHIFT_REGULARISER = 0.003
_KERNEL_REGULARISER = 0.001

# For a numeric column: gaps, location, spread, tails, four waves, and ties.
_NUMBER_ODDS = np.array([3.0, 1.0, 0.6, 0.1, 0.1, 0.1, 0.1, 0.1, 0.6])
_LEVEL_ODDS, _BUCKET_ODDS = 0.7, 0.05


def weigh(name: str, rows: int) -> float:
    """Return a candidate's weight in the test of so many pooled `rows`."""
    return WEIGHTS[name] * (min(rows / _ENOUGH_ROWS, 1) ** _SHRINKAGE if name in _NEED_ROWS else 1)


def column_features(
    sums: dict[str, Floats], encoding: Encoding, scores: Standardiser
) -> tuple[ColumnFeatures, Floats]:
    """Return the unit features of all columns, and the numbers' as (bins, features, columns)."""
    numbers, bins = encoding.numbers, len(scores.to_mean)
    of_numbers = np.zeros((len(numbers.positions), len(_NUMBER_ODDS), bins), np.float32)
    of_numbers[:, :-1] = scores.orthonormal(scores.centre(sums["ranks"])).transpose(1, 2, 0)
    of_numbers[numbers.cells.tied, -1] = scores.unit(scores.centre(sums["ties"])).T
    columns = {j: (own, _NUMBER_ODDS) for j, own in zip(numbers.positions, of_numbers, strict=True)}

    levels, buckets = (
        scores.unit(scores.centre(sums[name])).transpose(1, 2, 0) for name in ("levels", "buckets")
    )
    hashed = iter(buckets)
    for category, own in zip(encoding.categories, levels, strict=True):
        features = np.vstack([own, next(hashed)]) if category.is_hashed else own
        odds = np.where(np.arange(len(features)) < len(own), _LEVEL_ODDS, _BUCKET_ODDS)
        columns[category.position] = features, odds
    return join_columns([columns[j] for j in sorted(columns)]), of_numbers.T


def list_candidates(
    sums: dict[str, Floats], encoding: Encoding, scores: Standardiser
) -> tuple[dict[str, Statistic], ColumnFeatures]:
    """Return the candidates that have a feature which varies, and the columns' own features."""
    marginals, numbers = column_features(sums, encoding, scores)
    found = [
        ("one column", lambda contrasts: marginals(contrasts).max(axis=0)),
        *_of_columns(sums, encoding, scores, numbers),
        *_of_rows(sums, scores),
        *_of_residuals(sums, scores),
    ]
    return {name: statistic for name, statistic in found if statistic}, marginals


def _of_columns(
    sums: dict[str, Floats], encoding: Encoding, scores: Standardiser, numbers: Floats
) -> Iterator[tuple[str, Statistic | None]]:
    def of_total(features: Floats) -> Statistic | None:
        return _largest(scores.unit(features.sum(axis=1, keepdims=True)))

    yield "common drift", of_total(numbers[:, LOCATION])
    yield "common tails", of_total(numbers[:, TAILS])

    rarity = np.zeros(sums["levels"].shape[1:])
    for row, category in zip(rarity, encoding.categories, strict=True):
        row[: len(category.repeats)] = np.log(np.maximum(category.repeats, 1))
        row[len(category.levels)] = 0  # The pooled levels are each rare, however many they are.
    by_level = scores.unit(scores.centre((sums["levels"] * rarity).sum(axis=2)))
    frequencies = np.hstack([numbers[:, -1], by_level])
    yield "one column's ties", _largest(frequencies)
    yield "ties", _sum(frequencies)
    yield "common ties", of_total(frequencies)


def _of_residuals(
    sums: dict[str, Floats], scores: Standardiser
) -> Iterator[tuple[str, Statistic | None]]:
    yield "one segment", _largest(scores.unit(scores.centre(sums["segments"])))
    if "noise" in sums:
        unlabelled = np.zeros((sums["clusters"].shape[1], 2), int)
        yield "one small cluster", tail_statistic(Tails(sums["clusters"], unlabelled), scores)
        yield "noise", _largest(scores.unit(scores.centre(sums["noise"])))
        yield "local noise", _largest(scores.unit(scores.centre(sums["local noise"])))
        ranked = scores.orthonormal(scores.centre(sums["row sizes"])).transpose(1, 2, 0)
        sizes = join_columns([(own, _NUMBER_ODDS[1:-1]) for own in ranked])
        yield "row sizes", lambda contrasts: sizes(contrasts).max(axis=0)


def _of_rows(
    sums: dict[str, Floats], scores: Standardiser
) -> Iterator[tuple[str, Statistic | None]]:
    def unit(family: Floats) -> Floats:
        return scores.unit(scores.centre(family))

    # Whitening finds a shift along a narrow axis, at the price of power along the widest, where
    # real populations mostly move. So both ends of the spectrum get a candidate.
    variances, components = scores.spectrum(scores.centre(sums["scaled"], jointly=True))
    yield "shift along wide axes", _sum(components, variances**2)
    yield "shift along any axis", _sum(components, _showalter(variances, _SHIFT_REGULARISER))
    yield "odd rows", _largest(unit(sums["outliers"]))

    products = unit(sums["products"])
    yield "covariances", _sum(products)
    yield "one covariance", _largest(products)
    yield "one nonlinear dependence", _largest(unit(sums["absolute products"]))

    # The Gram matrix of landmark features has about the square of the kernel's spectrum.
    variances, components = scores.spectrum(scores.centre(sums["kernel"], jointly=True))
    yield "fine structure", _sum(components, _showalter(np.sqrt(variances), _KERNEL_REGULARISER))

    # Neighbourhoods that overlap are averaged, which outlines the cluster that they share.
    neighbourhoods = unit(sums["neighbourhoods"])
    overlaps = np.maximum(neighbourhoods.T @ neighbourhoods, 0) ** 2
    yield "neighbourhoods", _sum(neighbourhoods)
    yield "one cluster", _largest(scores.unit(neighbourhoods @ overlaps))


def _showalter(spectrum: Floats, regulariser: float) -> Floats:
    return -np.expm1(-spectrum / regulariser)


def _sum(features: Floats, weights: Floats | float = 1.0) -> Statistic | None:
    """Return the weighted sum of squared z-scores, less each bin's product with itself."""
    rows = _live_rows(features * np.sqrt(weights))
    diagonal = np.square(rows).sum(axis=0)

    def statistic(contrasts: Floats) -> Floats:
        z = rows @ contrasts
        return np.einsum("ij,ij->j", z, z) - diagonal @ np.square(contrasts)

    return statistic if len(rows) else None


def _largest(features: Floats) -> Statistic | None:
    """Return the largest squared z-score."""
    rows = _live_rows(features)
    return (lambda contrasts: np.square(rows @ contrasts).max(axis=0)) if len(rows) else None


def _live_rows(features: Floats) -> Floats:
    return features.T[features.any(axis=0)].astype(np.float32, copy=False)
