"""Measurements of speed, memory, power and accuracy beside other packages."""
