"""The studies package."""
