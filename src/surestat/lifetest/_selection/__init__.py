"""The choice of gamma, family and duds, and the bound that allows for each plausible choice."""
