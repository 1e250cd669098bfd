"""Our own models for `ConformalRegressor` and `ConformalClassifier`, on arrays.

Everything here is learned from the fitting rows alone, which come in random order, and is then a
fixed function of one row. So no choice made here can affect coverage, only the size of the sets.
"""
