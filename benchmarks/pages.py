"""Measured figures in the docs: Markdown tables, and the marked sections that hold them."""

import os
import platform
import sys
from collections.abc import Iterable, Sequence
from importlib.metadata import packages_distributions, version
from pathlib import Path

DOCS = Path(__file__).parents[1] / "docs"

_LIBRARIES = ("surestat", "numpy", "scipy", "numba", "sklearn", "polars", "pandas", "dask")


def markdown_table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    """Return a table, without the columns that are empty throughout."""
    columns = [column for column in zip(header, *rows, strict=True) if any(column[1:])]
    head, *body = zip(*columns, strict=True)
    return "\n".join(map(_markdown_row, [head, ["---"] * len(head), *body]))


def write_section(page: Path, name: str, text: str) -> None:
    """Replace what stands between ``<!-- name -->`` and ``<!-- /name -->``, or append it."""
    start, end = f"<!-- {name} -->", f"<!-- /{name} -->"
    before, found, rest = page.read_text(encoding="utf-8").partition(start)
    after = rest[rest.index(end) + len(end) :] if found else "\n"
    page.write_text(f"{before.rstrip()}\n\n{start}\n{text}\n{end}{after}", encoding="utf-8")


def write_rows(page: Path, name: str, key: str, rows: Iterable[Sequence[str]]) -> None:
    """In the table of section `name`, replace the rows whose first cell is `key`."""
    text = page.read_text(encoding="utf-8")
    table = text.partition(f"<!-- {name} -->")[2].partition(f"<!-- /{name} -->")[0]
    head, rule, *body = table.strip().splitlines()
    body = [line for line in body if not line.startswith(f"| {key} |")]
    body += [_markdown_row([key, *row]) for row in rows]
    write_section(page, name, "\n".join([head, rule, *sorted(body, key=lambda s: s.split("|")[1])]))


def describe_machine(peers: Sequence[str] = ()) -> str:
    """Name the hardware, and the versions of the libraries and `peers` that were imported."""
    distributions = packages_distributions()
    imported = (name for name in (*_LIBRARIES, *peers) if name in sys.modules)
    packages = dict.fromkeys(distributions.get(name, [name])[0] for name in imported)
    versions = ", ".join(f"{package} {version(package)}" for package in packages)
    gigabytes = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / 2**30
    return (
        f"{_processor()}, {os.cpu_count()} cores, {gigabytes:.0f} GB, {platform.system()}; "
        f"Python {platform.python_version()}, {versions}"
    )


def _markdown_row(cells: Sequence[str]) -> str:
    return "| " + " | ".join(cell.replace("|", r"\|") for cell in cells) + " |"


def _processor() -> str:
    details = Path("/proc/cpuinfo")
    lines = details.read_text().splitlines() if details.exists() else []
    names = (line.partition(":")[2].strip() for line in lines if line.startswith("model name"))
    return next(names, platform.machine())
