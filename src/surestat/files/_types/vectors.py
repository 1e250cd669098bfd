"""Cells that each hold a list of numbers, as pandas and numpy write an embedding to a text file."""

import polars as pl

_NUMBER = r"(?:[-+]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?|nan)"
_VECTOR = rf"^\[\s*{_NUMBER}(?:[,\s]+{_NUMBER})+\s*\]$"


def is_vector(text: pl.Series) -> pl.Series:
    """Return which cells are lists of numbers, if the lists have one length and some decimals."""
    fits = text.str.starts_with("[")
    if not fits.any():
        return fits
    lists = text.filter(fits := text.str.contains(_VECTOR))
    lengths = lists.str.count_matches(_NUMBER).unique()
    # A few pairs that recur, such as [0.5, 1.5], are the limits of classes.
    are_classes = lengths.to_list() == [2] and 2 * lists.n_unique() <= len(lists)
    return fits & (len(lengths) == 1 and not are_classes and lists.str.contains(r"\.").any())


def to_vectors(text: pl.Series) -> pl.Series:
    """Return lists of floats, with null for a cell that is no such list."""
    numbers = text.set(~text.str.contains(_VECTOR), None).str.extract_all(_NUMBER)
    return numbers.cast(pl.List(pl.Float64))
