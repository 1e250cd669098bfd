"""The whole pipeline on convolution, nonlocal diffusion and aggregation."""

from dataclasses import dataclass
from functools import partial

import numpy as np
from numpy.random import Generator

from surestat._core.types import Floats
from surestat.operators import (
    Aggregation,
    Convolution,
    Nonlocal,
    Operator,
    Spectrum,
    TamedLeastSquares,
    learn_kernel,
    normal_spectrum,
)
from surestat.studies import Experiment, Finding, Lab, Panel, Series

_LAGS = 32
_ROWS = 128


@dataclass(frozen=True)
class _Example:
    """An operator with a kernel of two bumps, Gaussian inputs and known eigenpairs."""

    operator: Operator
    spectrum: Spectrum
    noise_sd: float

    @classmethod
    def of(cls, operator: Operator, unlabelled: int, rng: Generator) -> "_Example":
        u = _inputs(unlabelled, rng)
        return cls(operator, normal_spectrum(u, operator), 0.3 * _outputs(operator, u[:200]).std())

    def best(self, records: int) -> tuple[int, float]:
        """Return the best dimension and its risk for large M, relative to the kernel's norm."""
        kernel, spectrum = _kernel(self.operator), self.spectrum
        theta, norm = spectrum.coefficients(kernel), spectrum.norm(kernel)
        variance = self.noise_sd**2 * self.operator.dx / records / spectrum.eigenvalues
        risks = 1 + np.cumsum(variance - theta**2) / norm**2
        return int(risks.argmin()) + 1, float(risks.min())

    def errors(self, records: int, rng: Generator) -> list[float]:
        """Return the squared relative errors of the paper's estimator, its split form and ours."""
        kernel, u = _kernel(self.operator), _inputs(records, rng)
        f = _outputs(self.operator, u) + rng.normal(0, self.noise_sd, u.shape)
        paper = TamedLeastSquares(self.spectrum, dimension=self.best(records)[0])
        learn = partial(learn_kernel, u, f, self.operator, intercept=False)
        fits = (learn(method=paper), learn(method="tlse"), learn())
        return [
            (self.spectrum.norm(fit.kernel - kernel) / self.spectrum.norm(kernel)) ** 2
            for fit in fits
        ]


def _inputs(records: int, rng: Generator) -> Floats:
    amplitudes = (1 + np.fft.rfftfreq(_ROWS, 1 / _LAGS) ** 2) ** -0.5
    return np.fft.irfft(np.fft.rfft(rng.normal(size=(records, _ROWS))) * amplitudes)


def _kernel(operator: Operator) -> Floats:
    s = np.array(operator.lags) * operator.dx
    return np.exp(-(((s - 0.4) / 0.15) ** 2)) - np.exp(-(((s - 0.7) / 0.1) ** 2)) / 2


def _outputs(operator: Operator, u: Floats) -> Floats:
    return np.array([operator.features(record) for record in u]) @ _kernel(operator) * operator.dx


def three_operators(lab: Lab) -> Experiment:
    """Follow the error of three estimators as the records grow in number."""
    runs, unlabelled = lab.size(quick=(5, 500), full=(50, 20_000))
    sizes = lab.size(quick=(16, 64), full=(16, 64, 256, 1024))
    names = ("tamed, known eigenpairs", "tamed, from a split", "default")
    findings, panels, spectra = [], [], []
    for kind in (Convolution, Nonlocal, Aggregation):
        name = kind.__name__.lower()
        example = _Example.of(kind(_LAGS, 1 / _LAGS, "periodic"), unlabelled, lab.rng(name))
        errors = np.array(
            [lab.replicate(f"{name} {m}", partial(example.errors, m), runs) for m in sizes]
        )
        means = [
            [
                Finding.mean(f"{name}, M = {m:,}: {method}", e)
                for m, e in zip(sizes, errors[..., i], strict=True)
            ]
            for i, method in enumerate(names)
        ]
        expected = [example.best(records)[1] for records in sizes]
        findings += [
            means[0][i].against(expected[i], "theory", tolerance=0.05 * expected[i])
            for i in (0, -1)
        ]
        findings += [mean[-1] for mean in means[1:]]
        series = [Series.of(method, sizes, mean) for method, mean in zip(names, means, strict=True)]
        series.append(Series("large-M formula", sizes, expected, style="reference", colour="grey"))
        panels.append(
            Panel(kind.__name__, "records M", "squared relative error", series, "xy", sizes)
        )
        values = example.spectrum.eigenvalues
        spectra.append(Series(name, np.arange(1, _LAGS + 1), values / values[0], style="curve"))
    panels.append(Panel("Their spectra", "mode", "eigenvalue / largest", spectra, log="xy"))
    description = (
        f"A kernel of two bumps on {_LAGS} lags, periodic Gaussian records of {_ROWS} points, 30% "
        f"noise and {runs} samples. The known eigenpairs come from {unlabelled:,} other inputs, "
        "and that estimator is given the best dimension. Its reference is the squared bias plus "
        "the variance for large M, with 5% allowed for the terms that this leaves out."
    )
    return Experiment("The three example operators", description, findings, panels)
