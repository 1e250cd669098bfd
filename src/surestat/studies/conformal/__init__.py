"""The experiments of Gibbs and Candes on coverage given the training rows."""

from surestat.studies import Lab, Study
from surestat.studies.conformal._lasso import lasso_against_columns, lasso_against_rows
from surestat.studies.conformal._quantile import quantile_regression
from surestat.studies.conformal._ridge import ridge_against_columns, ridge_against_rows, tuned_ridge

_EXPERIMENTS = (
    ridge_against_columns,
    ridge_against_rows,
    tuned_ridge,
    lasso_against_columns,
    lasso_against_rows,
    quantile_regression,
)
_REMARKS = (
    "Throughout, x is a standard normal vector times a uniform scale, the coefficients are drawn "
    "afresh with length about 1, the noise is standard normal, and the target is to miss 0.1 of "
    "new rows. A figure's unit of replication is the training set.",
    "The paper's figures are read from its plots, to within 0.003, and have Monte Carlo errors of "
    "their own. A limit of the theory ignores that a quantile of n residuals moves in steps of "
    "1/n, so one such step is its tolerance.",
    "In the plots, dots are simulated, with bars of two standard errors; bands span the quartiles "
    "over the training sets; crosses are the paper's; dashed lines are the fixed-point limits.",
)


def run(lab: Lab) -> Study:
    """Measure how often the naive and the full conformal intervals miss, for each model."""
    experiments = [experiment(lab) for experiment in _EXPERIMENTS]
    return Study("conformal", "Full conformal regression", lab, experiments, _REMARKS)
