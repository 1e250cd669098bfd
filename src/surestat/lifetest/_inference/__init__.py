"""Confidence bounds, tests and the choice of a model, as plain numbers."""
