"""Calculations before a test: allocation of devices, power and sample size."""
