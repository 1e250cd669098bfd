"""The kernel of an evolution equation, from noisy snapshots of its solution."""
