"""Speed of learning a kernel. `accuracy`, `field` and `dynamics` measure its accuracy."""

from collections.abc import Iterator

from benchmarks.harness import Row

PEERS = ("mne", "mtrf")


def sweep() -> Iterator[Row]:
    """Measure one output first, and then the further features."""
    from benchmarks.operators import features, speed

    yield from speed.sweep()
    yield from features.sweep()
