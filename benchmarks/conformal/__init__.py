"""Speed of conformal prediction. Widths are in `python -m benchmarks.conformal.accuracy`."""

from collections.abc import Iterator

from benchmarks.conformal import paths, ridge
from benchmarks.harness import Row

PEERS = tuple(dict.fromkeys(ridge.PEERS + paths.PEERS))


def sweep() -> Iterator[Row]:
    """Time the ridge estimators, then those that follow a path."""
    yield from ridge.sweep()
    yield from paths.sweep()
