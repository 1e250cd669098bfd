"""The paper's oracle threshold, which needs the population's spectrum."""

import math

import numpy as np
from numpy.typing import ArrayLike

from surestat._core.checks import check_count, check_positive, check_probability
from surestat._core.errors import InputError
from surestat.twosample._input.spectral import to_numbers

# C1 + C2, that is sup e g(e) + sup lam g(e): each is 1 for all three filters.
_FILTER_CONSTANTS = 2


def oracle_threshold(
    eigenvalues: ArrayLike,
    n: int,
    m: int,
    *,
    n_features: int,
    regularization: float,
    significance_level: float = 0.05,
) -> float:
    """Return the value of the statistic at which the paper's oracle test rejects.

    With L = log(8 / alpha), l features and N2^2 = sum (e / (e + lam))^2, it is::

        8 sqrt(3 / alpha) (1/n + 1/m) (4 sqrt(2 L / (lam l)) + 16 L / (lam l) + 2 sqrt(2) N2)

    It is a calculator for studies of the theory, and very conservative. To test data, use
    `spectral_test`.

    Parameters
    ----------
    eigenvalues
        Those of the kernel's covariance operator in the population, for a kernel bounded by 1.
    n, m
        The rows of each sample that are not set aside.
    n_features, regularization, significance_level
        The number of frequencies l, lam, and alpha.

    Returns
    -------
    float
        The threshold, to be compared with `spectral_statistic`.
    """
    spectrum = to_numbers("eigenvalues", eigenvalues)
    if (spectrum < 0).any():
        raise InputError(f"eigenvalues holds {spectrum.min()}; give none below 0.")
    lam = check_positive("regularization", regularization)
    alpha = check_probability("significance_level", significance_level)
    sampling = 1 / check_count("n", n, least=2) + 1 / check_count("m", m, least=2)
    approximation = math.log(8 / alpha) / (lam * check_count("n_features", n_features))
    dimension = float(np.sum((spectrum / (spectrum + lam)) ** 2))
    spread = 4 * math.sqrt(2 * approximation) + 16 * approximation + 2 * math.sqrt(2 * dimension)
    return 4 * _FILTER_CONSTANTS * math.sqrt(3 / alpha) * sampling * spread
