"""A progress bar that appears only on a terminal, and only once work has proved long."""

import sys
import time
from collections.abc import Iterable, Iterator
from typing import TypeVar

T = TypeVar("T")

_PATIENCE_SECONDS = 1.0


def track(items: Iterable[T], description: str, total: int) -> Iterator[T]:
    """Yield the `total` items, and show the progress on standard error."""
    remaining = iter(items)
    if sys.stderr is not None and sys.stderr.isatty():
        deadline = time.monotonic() + _PATIENCE_SECONDS
        for done, item in enumerate(remaining, start=1):
            yield item
            if done < total and time.monotonic() > deadline:
                yield from _with_bar(remaining, description, done, total)
    yield from remaining


def _with_bar(items: Iterator[T], description: str, done: int, total: int) -> Iterator[T]:
    from rich.console import Console
    from rich.markup import escape
    from rich.progress import Progress

    with Progress(console=Console(stderr=True), transient=True, redirect_stdout=False) as bar:
        yield from bar.track(items, total=total, completed=done, description=escape(description))
