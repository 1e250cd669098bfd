"""The default estimator: Gaussian priors, averaged by their marginal likelihood (evidence)."""
