"""Plots and phrases. They take plain numbers, never a result."""
