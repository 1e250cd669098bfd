"""Follows a piecewise linear solution path, for any model that supplies a `Tableau`."""
