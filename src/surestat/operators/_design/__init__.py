"""The operators, and the sums of their design matrix, which is never held whole."""
