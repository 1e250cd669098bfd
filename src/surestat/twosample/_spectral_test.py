"""The published test, and its statistic by itself."""

from collections.abc import Sequence
from typing import Any, Literal, get_args

import numpy as np
from numpy.typing import ArrayLike

from surestat._core.checks import check_choice, check_count, check_positive, check_probability
from surestat._core.errors import InputError
from surestat._core.execution.threads import count_workers
from surestat._core.types import Floats, Seed
from surestat.twosample._input import spectral as inputs
from surestat.twosample._report.spectral import SpectralResult
from surestat.twosample._resampling.pvalues import count_at_least
from surestat.twosample._resampling.row_permutations import RowPermutations
from surestat.twosample._spectral.calibration import (
    CalibrationName,
    calibrate_published,
    calibrate_shared,
)
from surestat.twosample._spectral.filters import FILTERS, Filter, FilterName
from surestat.twosample._spectral.kernels import KERNELS, KernelName
from surestat.twosample._spectral.limits import check_size
from surestat.twosample._spectral.statistic import exact_statistics, fourier_statistics

# The statistic's terms are at most 1 / lam in size, and their sums are rounded by this share of it.
_ROUNDING = 64 * np.finfo(float).eps


def spectral_test(
    x: Any,
    y: Any,
    *,
    n_features: int | None = 128,
    kernel: KernelName = "gaussian",
    filter: FilterName = "showalter",
    regularization: Literal["adaptive"] | float | Sequence[float] = "adaptive",
    bandwidth: Literal["adaptive", "median"] | float | Sequence[float] = "adaptive",
    set_aside: int | None = None,
    calibration: CalibrationName = "shared",
    n_resamples: int = 999,
    significance_level: float = 0.05,
    rng: Seed = None,
    workers: int | None = None,
) -> SpectralResult:
    """Test whether two samples share a distribution, by the spectrally regularised kernel test.

    The p-value is valid at every sample size if the rows are independent, except under the
    published calibration with too few permutations. The result's guarantee says which holds.

    Parameters
    ----------
    x, y
        Arrays or frames of complete numbers, with a row for each observation. Columns are matched
        by name, and are not rescaled.
    n_features
        The number l of random frequencies for each bandwidth; each gives a cosine and a sine.
        None is the exact test, whose time grows with the square of the rows and the cube of
        `set_aside`.
    kernel
        "gaussian", exp(-|x - y|_2^2 / (2 h)), or "laplace", exp(-|x - y|_1 / h).
    filter
        The weight of an eigenvalue e: "showalter", (1 - exp(-e / lam)) / e; "tikhonov",
        1 / (e + lam); or "cutoff", 1 / e from lam upward and 0 below.
    regularization
        One or several values of lam. "adaptive" is ten, from 1e-6 to 10^0.75.
    bandwidth
        One or several values of h. "median" is the median of |x - y|_2^2 or |x - y|_1 over the
        pooled rows, and "adaptive" is nine multiples of it, from 0.01 to 100.
    set_aside
        The rows of each sample that estimate the covariance and are not tested. By default a tenth
        of the smaller sample, and at most 500.
    calibration
        How the candidates, each a bandwidth with a regularisation, give one p-value. "shared" fuses
        them and ranks the result among the same permutations. "published" is the paper's union
        bound, which needs ``candidates / significance_level - 1`` permutations.
    n_resamples
        The number of permutations.
    significance_level
        The level at which the result says `rejected`.
    rng
        Seed or generator for the split, the frequencies and the permutations.
    workers
        Threads for blocks of rows. By default, as many as BLAS may use.

    Returns
    -------
    SpectralResult
        The p-value, the decision, and each candidate's statistic.

    References
    ----------
    Mukherjee and Sriperumbudur, arXiv 2502.20755.

    Examples
    --------
    >>> import numpy as np
    >>> x, y = np.random.default_rng(0).normal(size=(2, 100, 3))
    >>> spectral_test(x, 2 * y, n_features=16, rng=0).rejected
    True
    """
    k = KERNELS[check_choice("kernel", kernel, KERNELS)]
    g = Filter(check_choice("filter", filter, FILTERS), inputs.regularization_grid(regularization))
    bandwidths = inputs.bandwidth_grid(bandwidth)
    check_choice("calibration", calibration, get_args(CalibrationName))
    level = check_probability("significance_level", significance_level)
    n_resamples = check_count("n_resamples", n_resamples)
    n_features = None if n_features is None else check_count("n_features", n_features)
    x, y = inputs.to_matrices(x, y)
    set_aside = inputs.count_aside(set_aside, min(len(x), len(y)))
    grid = (len(bandwidths), len(g.regularizations))
    check_size((len(x) + len(y), x.shape[1]), set_aside, n_features, grid, n_resamples)

    generator = np.random.default_rng(rng)
    x, y, aside = _split(x, y, set_aside, generator)
    tested = RowPermutations.of(x, y, n_resamples, generator, count_workers(workers))
    if isinstance(bandwidth, str):
        bandwidths *= k.median_bandwidth(tested.rows, generator)
    if n_features is None:
        statistics = exact_statistics(tested, aside, k, bandwidths, g)
    else:
        frequencies = k.frequencies(bandwidths, n_features, x.shape[1], generator)
        statistics = fourier_statistics(tested, aside, frequencies, g)

    values = _finite(statistics).reshape(-1, 1 + n_resamples)
    rounding = np.tile(_ROUNDING / g.regularizations, len(bandwidths))[:, None]
    if calibration == "shared":
        calibrated = calibrate_shared(values, rounding)
    else:
        calibrated = calibrate_published(values, rounding, level)
    strongest = np.unravel_index(calibrated.strongest, grid)
    return SpectralResult(
        pvalue=calibrated.pvalue,
        statistic=float(calibrated.values[0]),
        null_distribution=calibrated.values[1:].copy(),
        guarantee=calibrated.guarantee,
        significance_level=level,
        bandwidth=float(bandwidths[strongest[0]]),
        regularization=float(g.regularizations[strongest[1]]),
        bandwidths=bandwidths,
        regularizations=g.regularizations,
        candidate_statistics=statistics[:, :, 0].copy(),
        candidate_pvalues=count_at_least(values, rounding).reshape(grid) / (1 + n_resamples),
        kernel=kernel,
        filter=filter,
        calibration=calibration,
        n_features=n_features,
        rows=(len(x) + set_aside, len(y) + set_aside),
        set_aside=set_aside,
    )


def spectral_statistic(
    x: Any,
    y: Any,
    z: Any,
    *,
    regularization: float,
    filter: FilterName = "showalter",
    frequencies: ArrayLike | None = None,
    kernel: KernelName = "gaussian",
    bandwidth: float = 1.0,
) -> float:
    """Return the paper's statistic for x and y, with the covariance taken from the rows `z`.

    Nothing is drawn at random.

    Parameters
    ----------
    x, y
        The two samples, as arrays or frames of complete numbers.
    z
        The rows that estimate the covariance of the features.
    regularization, filter
        The value of lam and the filter, as in `spectral_test`.
    frequencies
        The frequencies of the Fourier features, of shape (l, columns). None gives the exact form.
    kernel, bandwidth
        The kernel of the exact form and its h, as in `spectral_test`.

    Returns
    -------
    float
        The unbiased estimate of the regularised squared MMD. It can be negative.
    """
    lam = check_positive("regularization", regularization)
    g = Filter(check_choice("filter", filter, FILTERS), np.array([lam]))
    tested = RowPermutations.of(*inputs.to_matrices(x, y), 0, np.random.default_rng(0))
    aside = inputs.to_matrices(x, z, "z")[1]
    if frequencies is None:
        k = KERNELS[check_choice("kernel", kernel, KERNELS)]
        bandwidths = np.array([check_positive("bandwidth", bandwidth)])
        check_size(tested.rows.shape, len(aside), None, (1, 1), 0)
        return _finite(exact_statistics(tested, aside, k, bandwidths, g)).item()
    waves = inputs.to_frequencies(frequencies, aside.shape[1])
    check_size(tested.rows.shape, len(aside), len(waves), (1, 1), 0)
    return _finite(fourier_statistics(tested, aside, waves[None], g)).item()


def _split(
    x: Floats, y: Floats, count: int, rng: np.random.Generator
) -> tuple[Floats, Floats, Floats]:
    """Take `count` random rows out of each sample, and set one of each pair aside by a coin."""
    from_x, from_y = (rng.choice(len(sample), count, replace=False) for sample in (x, y))
    aside = np.where(rng.random((count, 1)) < 0.5, x[from_x], y[from_y])
    # Timestamps and the like would leave the angles too few digits.
    centre = np.median(aside, axis=0)
    return np.delete(x, from_x, 0) - centre, np.delete(y, from_y, 0) - centre, aside - centre


def _finite(statistics: Floats) -> Floats:
    # NaN at_least no value, and so would give the smallest p-value of all.
    if not np.isfinite(statistics).all():
        raise InputError("The statistic overflows; give a larger regularization or bandwidth.")
    return statistics
