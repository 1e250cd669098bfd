"""From the grids of a command to typed tables. Columns of one name are typed together."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import chain
from typing import TypeAlias

import polars as pl

from surestat._core.checks import name_key
from surestat._core.errors import warn
from surestat.files._layout.grid import Grid, is_blank
from surestat.files._source import Selection, is_among
from surestat.files._types.convert import checked_numbers, to_typed
from surestat.files._types.gaps import report_gap_words, without_missing
from surestat.files._types.kinds import kind_of
from surestat.files._types.notes import with_notes

# Converting a shorter column takes less time than handing it to a thread.
_ROWS_FOR_THREADS = 50_000
_Job: TypeAlias = Callable[[], list[pl.Series]]


def read_grids(parts: Sequence[tuple[Grid, Selection]]) -> list[pl.DataFrame]:
    """Return the selected columns of each grid."""
    chosen = [selection.choose(grid.names, grid.label) for grid, selection in parts]
    groups: dict[tuple[str, bool], dict[int, str]] = {}
    for k, ((grid, selection), names) in enumerate(zip(parts, chosen, strict=True)):
        as_text = [n for n in names if selection.kind(n, grid.format) == "category"]
        for j, column in enumerate(grid.columns(as_text)):
            if not grid.header[j] and selection.columns is None and not is_blank(column.text).all():
                warn(f"{grid.label}: column {j + 1} has no name in the header and was left out.")
        # Two names of one file may differ in their letter case alone.
        counts = Counter(map(name_key, names))
        for name in names:
            key = name_key(name) if counts[name_key(name)] == 1 else name
            as_written = is_among(name, [*selection.text, *grid.format.text])
            groups.setdefault((key, as_written), {})[k] = name
    jobs = [
        _conversion([(*parts[k], name) for k, name in group.items()], as_written=as_written)
        for (_, as_written), group in groups.items()
    ]
    is_long = len(parts[0][0].columns()[0].rows) > _ROWS_FOR_THREADS
    converted = chain.from_iterable(_run(jobs, pl.thread_pool_size() if is_long else 1))
    values = dict(
        zip(chain.from_iterable(g.items() for g in groups.values()), converted, strict=True)
    )
    for k, (grid, _) in enumerate(parts):
        report_gap_words((grid.columns()[grid.positions[n]], values[k, n]) for n in chosen[k])
    return [pl.DataFrame({n: values[k, n] for n in names}) for k, names in enumerate(chosen)]


def _conversion(members: Sequence[tuple[Grid, Selection, str]], *, as_written: bool) -> _Job:
    """Return a function that gives the values of one column in each of its files."""
    first, selection, name = members[0]
    format, kind = first.format, selection.kind(name, first.format)
    columns = [grid.columns()[grid.positions[own]] for grid, _, own in members]
    parsed = columns[0].text
    is_parsed = parsed.dtype != pl.String and all(c.text.dtype == parsed.dtype for c in columns)
    if is_parsed and kind in (None, kind_of(parsed)):
        return lambda: [checked_numbers(column, column.text, format) for column in columns]
    columns = [grid.columns([own])[grid.positions[own]] for grid, _, own in members]
    if as_written:
        texts = (column.text.str.strip_chars().replace("", None) for column in columns)
        return lambda: [without_missing(text, format.missing) for text in texts]
    return partial(to_typed, columns, kind, selection.model(name), format)


def _run(jobs: Sequence[_Job], workers: int) -> Iterator[list[pl.Series]]:
    """Run the jobs side by side, and give their warnings and results in order."""
    with ThreadPoolExecutor(workers) as pool:
        for values, notes in (pool.map if workers > 1 else map)(with_notes, jobs):
            for text in notes:
                warn(text)
            yield values
