"""The speed sweep: ``python -m benchmarks [NAME...] [--write]``.

Each name is a module or package here with ``sweep()``, which yields `harness.Row`, and optionally
``PEERS``, the import names of the packages whose versions belong under its table.
"""

import os

# Before numpy loads: every library starts on one thread, and a case asks for more.
os.environ["OMP_NUM_THREADS"] = os.environ["POLARS_MAX_THREADS"] = "1"

from collections.abc import Sequence
from importlib import import_module
from typing import Literal, get_args

import cyclopts

from benchmarks.harness import Row, Unit
from benchmarks.pages import DOCS, describe_machine, write_rows

Name = Literal["twosample", "conformal", "lifetest", "operators", "files"]

_HEADER = ("Case", "Ours", "Against", "Theirs", "Ratio", "Target", "Verdict", "Remark")


def main(*names: Name, write: bool = False) -> int:
    """Run the speed sweep. The exit status is 1 if a target is missed.

    Parameters
    ----------
    names
        The parts to run; by default all.
    write
        Rewrite those parts' headline rows and missed targets in docs/benchmarks.md.
    """
    missed = False
    for name in names or get_args(Name):
        part = import_module(f"benchmarks.{name}")
        print(f"\n{name}")
        rows = []
        for row in part.sweep():
            print("  " + " | ".join(filter(None, _cells(row))), flush=True)
            rows.append(row)
        print(_tally(rows))
        missed |= any(row.missed for row in rows)
        if write:
            _write(name, rows, getattr(part, "PEERS", ()))
    return int(missed)


def _write(name: str, rows: list[Row], peers: Sequence[str]) -> None:
    """Replace the rows of one part in the page's three tables."""
    page = DOCS / "benchmarks.md"
    headlines = [_cells(row) for row in rows if row.is_headline]
    misses = [_cells(row) for row in rows if row.missed]
    for section, table, columns in (
        ("headlines", headlines, ("Case", "Ours", "Against", "Ratio", "Remark")),
        ("misses", misses, ("Case", "Against", "Ratio", "Target")),
    ):
        chosen = [[cells[_HEADER.index(column)] for column in columns] for cells in table]
        write_rows(page, section, name, chosen)
    write_rows(page, "runs", name, [[_tally(rows), describe_machine(peers)]])


def _cells(row: Row) -> list[str]:
    verdicts = {
        "met": bool(row.met),
        "MISSED": row.missed,
        "peer wins": row.peer_wins,
        "not installed": bool(row.against) and row.theirs is None,
    }
    verdict = ", ".join(text for text, holds in verdicts.items() if holds)
    ours, theirs = _amount(row.ours, row.unit), _amount(row.theirs, row.unit)
    return [row.case, ours, row.against, theirs, row.ratio, row.target, verdict, row.remark]


def _amount(value: float | None, unit: Unit) -> str:
    if value is None:
        return ""
    number, symbol = (1000 * value, "ms") if unit == "s" and value < 1 else (value, unit)
    return f"{number:,.0f} {symbol}" if number >= 100 else f"{number:.3g} {symbol}"


def _tally(rows: list[Row]) -> str:
    met = sum(bool(row.met) for row in rows)
    targets = sum(bool(row.target) for row in rows)
    wins = sum(row.peer_wins for row in rows)
    return f"Targets met: {met} of {targets}. Cases where a peer wins: {wins}."


if __name__ == "__main__":
    cyclopts.run(main)
