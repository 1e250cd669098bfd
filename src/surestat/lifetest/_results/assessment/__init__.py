"""The assessment that a fit prints: its findings, their summary and their picture."""
