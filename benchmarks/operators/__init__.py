"""Speed of learning a kernel. Its accuracy is in `python -m benchmarks.operators.accuracy`."""

from benchmarks.operators.speed import sweep

__all__ = ["PEERS", "sweep"]

PEERS = ("mne", "mtrf")
