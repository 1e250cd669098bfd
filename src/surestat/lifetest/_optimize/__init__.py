"""Minimisation: Newton's method, its starts, and the reasons why a minimum may not exist."""
