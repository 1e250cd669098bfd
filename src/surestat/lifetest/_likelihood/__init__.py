"""Lifetime families, and one likelihood for each kind of observation."""
