"""Test statistics, computed from the sums over bins for any labelling of the bins."""
