"""Speed and memory of the two-sample tests. `power` measures their power."""

from benchmarks.twosample.speed import PEERS, sweep

__all__ = ["PEERS", "sweep"]
