"""Numpy's ``.npy`` and ``.npz`` files. Pickles, which run code as they load, are refused."""

import zipfile
import zlib
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import polars as pl

from surestat._core.checks import check_memory
from surestat._core.data.file_format import Format
from surestat._core.errors import InputError
from surestat.files._source import DeclaredSource, Selection, check_unpacked_size
from surestat.files._types.declared import to_kind

if TYPE_CHECKING:
    from numpy.typing import NDArray


def is_array_file(path: Path) -> bool:
    """Whether the name is that of a numpy file."""
    return path.suffix.lower() in (".npy", ".npz")


def read_arrays(path: Path) -> "dict[str, NDArray[Any]]":
    """Return the arrays of an ``.npz`` file by name, or that of an ``.npy`` file by its stem."""
    import numpy as np

    check_memory(f"Reading {path}", path.stat().st_size, "Save it as a folder of Parquet files.")
    try:
        if not zipfile.is_zipfile(path):
            # Mapping first finds a header that promises more than the file holds.
            return {path.stem: np.array(np.lib.format.open_memmap(path, mode="r"))}
        with np.load(path, allow_pickle=False) as archive:
            packed = (p.file_size for p in archive.zip.infolist() if p.compress_type)
            check_unpacked_size(str(path), sum(packed))
            return {name: np.asarray(archive[name]) for name in archive.files}
    except InputError:
        raise
    except (ValueError, EOFError, MemoryError, zipfile.BadZipFile, zlib.error) as error:
        raise InputError(
            f"{path} cannot be read as numpy arrays ({error}). Pickles and arrays of Python "
            "objects are never loaded: save numbers or text with numpy.save or numpy.savez."
        ) from error


class Arrays(DeclaredSource):
    """Arrays side by side, each with one row per observation.

    The columns of a lone array are named 0, 1, ...; among several, those of ``x`` are ``x_0``, ...
    """

    def __init__(self, path: Path, label: str, format: Format) -> None:
        arrays = read_arrays(path)
        self.label, self._format = label, format
        self._columns = [
            column
            for name, array in arrays.items()
            for column in _to_columns(name, array, alone=len(arrays) == 1)
        ]
        self.names = [name for name, _ in self._columns]

    def date_names(self) -> list[str]:
        """Return the names of the columns of dates."""
        return [name for name, array in self._columns if array.dtype.kind == "M"]

    def table(self, selection: Selection) -> pl.DataFrame:
        """Return the selected columns."""
        columns = self.untouched(selection.choose(self.names, self.label))
        format = self._format
        return pl.DataFrame(
            [to_kind(c, selection.kind(c.name, format), format, self.label, 1) for c in columns]
        )

    def untouched(self, names: Sequence[str]) -> pl.DataFrame:
        """Return the named columns in their own types."""
        arrays = dict(self._columns)
        for name in names:
            array, first = arrays[name], arrays[names[0]]
            if array.ndim != 1 or array.shape != first.shape or array.dtype.kind in "cV":
                raise InputError(
                    f"{self.label}: {name!r} has shape {array.shape} and type {array.dtype}. "
                    "A table takes real arrays of shape (rows,) or (rows, columns), all with the "
                    "same number of rows."
                )
        return pl.DataFrame([pl.Series(name, _supported(arrays[name])) for name in names])


def _to_columns(name: str, array: Any, *, alone: bool) -> Iterator[tuple[str, Any]]:
    if array.dtype.names:
        yield from ((field, array[field]) for field in array.dtype.names)
    elif array.ndim == 2:
        prefix = "" if alone else f"{name}_"
        yield from ((f"{prefix}{j}", column) for j, column in enumerate(array.T))
    else:
        yield ("0" if alone else name), array


def _supported(array: Any) -> Any:
    """Return the array in a type that polars has."""
    kind = array.dtype.kind
    wider = {"M": "M8[us]", "m": "m8[us]", "S": "U", "f": "f4" if array.itemsize < 8 else "f8"}
    return array.astype(wider.get(kind, array.dtype.newbyteorder("=")), copy=False)
