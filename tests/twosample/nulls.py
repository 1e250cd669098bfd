"""Samples that do not differ, each a map from a generator to the arguments of `compare`."""

import numpy as np

from tests.twosample.tables import customers, subjects


def mixed_table(rng):
    return customers(rng, 60), customers(rng, 25), None


def ties(rng):
    return rng.random((30, 3)) < 0.2, rng.random((50, 3)) < 0.2, None


def blank_cells(rng):
    values = np.where(rng.random((80, 3)) < 0.3, np.nan, rng.normal(size=(80, 3)))
    return values[:40], values[40:], None


def heavy_tails_unequal_sizes(rng):
    return rng.standard_cauchy((10, 2)), rng.standard_cauchy((120, 2)), None


def more_columns_than_rows(rng):
    return rng.normal(size=(15, 60)), rng.normal(size=(25, 60)), None


def sorted_counts_in_bins(rng):
    return np.sort(rng.poisson(4, 900)), np.sort(rng.poisson(4, 171)), None


def equal_groups(rng):
    return _grouped(rng, [5] * 12, [5] * 15)


def unequal_groups(rng):
    return _grouped(rng, rng.integers(1, 10, 25), rng.integers(3, 20, 40))


def paired_groups_of_unequal_halves(rng):
    rows, who = subjects(rng, [9] * 20)
    in_x = np.arange(180) % 9 < 2
    return rows[in_x], rows[~in_x], (who[in_x], who[~in_x])


def _grouped(rng, x_sizes, y_sizes):
    (x, in_x), (y, in_y) = subjects(rng, x_sizes), subjects(rng, y_sizes, first=len(x_sizes))
    return x, y, (in_x, in_y)


NULLS = (
    mixed_table,
    ties,
    blank_cells,
    heavy_tails_unequal_sizes,
    more_columns_than_rows,
    sorted_counts_in_bins,
    equal_groups,
    unequal_groups,
    paired_groups_of_unequal_halves,
)
