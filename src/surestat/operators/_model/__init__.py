"""The whole regression: sums, estimator and noise model, fitted in turn."""
