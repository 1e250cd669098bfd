"""The conformal package."""
