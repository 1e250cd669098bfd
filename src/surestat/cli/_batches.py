"""Read tables of batches. A column whose type differs between batches is a finding, no error."""

from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from surestat._core.checks import find_column, name_key
from surestat._core.errors import InputError
from surestat.cli._options.common import Reading

if TYPE_CHECKING:
    import polars as pl


def read_batches(
    paths: Sequence[Path], exclude: Sequence[str], text: Sequence[str], reading: Reading
) -> list[Any]:
    """Read a table of batches, after its reference if there is one.

    Two tables are typed together, so that a spelling is no difference, in every column that
    allows it.
    """
    names = {name for path in paths for name in reading.names(path)}
    excluded = {name_key(find_column(name, names, str(paths[-1]))) for name in exclude}
    kept = [[n for n in reading.names(path) if name_key(n) not in excluded] for path in paths]
    if len(paths) == 1:
        return [_read_apart(paths[0], kept[0], text, reading)]
    together = partial(reading.train_and_new, paths[0], paths[1], text=text)
    with suppress(InputError):
        return list(together(*kept))
    tables = [_read_apart(path, own, text, reading) for path, own in zip(paths, kept, strict=True)]
    for name in kept[0]:
        with suppress(InputError):
            x, _ = together([name], [name])
            y = reading.table(paths[1], columns=[name], text=text, like=x)
            for table, own in zip(tables, (x, y), strict=True):
                table.update(own.to_dict())
    return tables


def _read_apart(
    path: Path, names: Sequence[str], text: Sequence[str], reading: Reading
) -> dict[str, Any]:
    with suppress(InputError):
        return reading.table(path, columns=names, text=text).to_dict()
    columns: dict[str, Any] = {}
    for name in names:
        try:
            columns |= reading.table(path, columns=[name], text=text).to_dict()
        except InputError:
            if (cells := _read_mixed(path, name, reading)) is None:
                raise
            columns[name] = cells
    return columns


def _read_mixed(path: Path, name: str, reading: Reading) -> Any:
    """Return a column as each file of a folder has it, or as text if it has numbers and words."""
    from surestat.files import files_read

    if len(files := files_read(path)) > 1:
        return [cell for file in files for cell in reading.table(file, columns=[name])[:, 0]]
    cells = reading.table(path, columns=[name], text=[name])[:, 0]
    return cells if _mixes_numbers_and_words(cells) else None


def _mixes_numbers_and_words(cells: "pl.Series") -> bool:
    import polars as pl

    cells = cells.cast(pl.String).str.strip_chars()
    is_number = cells.cast(pl.Float64, strict=False).is_finite().fill_null(value=False)
    return bool(is_number.any() and cells.filter(~is_number).str.contains(r"\p{L}").any())
