"""Writing tables and reports, so that each file appears whole or not at all."""
