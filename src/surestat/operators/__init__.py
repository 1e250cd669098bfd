"""The operators package."""
