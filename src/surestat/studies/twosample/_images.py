"""Handwritten digits: scikit-learn's, or MNIST from the user's file."""

from pathlib import Path

import numpy as np

from surestat._core.checks import find_column
from surestat._core.data.tables import to_columns
from surestat._core.errors import InputError
from surestat._core.types import Floats, Integers


def load_images(mnist: Path | None) -> tuple[Floats, Integers]:
    """Return a row of pixels for each image, and its digit. MNIST is averaged down to 7 by 7."""
    if mnist is None:
        from sklearn.datasets import load_digits

        return load_digits(return_X_y=True)
    pixels, digits = _read_mnist(mnist)
    if not (
        digits.ndim == 1
        and pixels.shape in ((len(digits), 28, 28), (len(digits), 784))
        and pixels.dtype.kind in "iuf"
        and np.isfinite(pixels).all()
    ):
        raise InputError(
            f"{mnist} has pixels of shape {pixels.shape} and labels of shape {digits.shape}; give "
            "784 numbers, without gaps, for each label."
        )
    if set(digits.tolist()) != set(range(10)):
        raise InputError(f"The labels in {mnist} must be the digits 0 to 9, and each must occur.")
    return pixels.reshape(-1, 7, 4, 7, 4).mean(axis=(2, 4)).reshape(-1, 49), digits.astype(int)


def _read_mnist(path: Path) -> tuple[Floats, Floats]:
    from surestat.files import is_array_file, read_arrays, read_table

    if is_array_file(path):
        arrays = read_arrays(path)
        pixels, digits = (arrays[find_column(n, arrays, str(path))] for n in ("x_train", "y_train"))
        return pixels, digits
    columns = {column.name: column.values for column in to_columns(read_table(path), str(path))}
    digits = columns.pop(find_column("label", columns, str(path)))
    return np.transpose(list(columns.values())), digits
