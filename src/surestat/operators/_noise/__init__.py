"""Models of the noise in the output, and their fit to residuals."""
