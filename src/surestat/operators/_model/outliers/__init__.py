"""The search for cells that are faults of recording."""
