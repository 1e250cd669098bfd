"""Frames, arrays and partitions as plain numpy columns."""
