"""Linear quantile regression, plain or smoothed and penalised."""
