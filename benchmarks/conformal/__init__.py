"""Speed of conformal prediction. Widths are in `python -m benchmarks.conformal.accuracy`."""

from collections.abc import Iterator

from benchmarks.conformal import flexible, paths, ridge
from benchmarks.harness import Row

PEERS = tuple(dict.fromkeys(flexible.PEERS + ridge.PEERS + paths.PEERS))


def sweep() -> Iterator[Row]:
    """Time the flexible estimators, the ridges, and those that follow a path."""
    yield from flexible.sweep()
    yield from ridge.sweep()
    yield from paths.sweep()
