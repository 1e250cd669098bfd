"""Confidence bounds and tests under one model, as plain numbers."""
