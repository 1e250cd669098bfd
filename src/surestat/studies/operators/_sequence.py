"""The model y = sum of theta_k sqrt(lambda_k) xi_k + noise, whose eigenpairs are known exactly."""

from dataclasses import dataclass
from functools import cache, partial
from typing import Literal

import numpy as np
from numpy.random import Generator

from surestat._core.types import Floats
from surestat.operators import (
    tamed_least_squares,
    theory,
)
from surestat.studies import Experiment, Finding, Lab, Panel, Series

_NOISE_SD = 0.1
_RECORDS = [4**power for power in range(4, 11)]


@dataclass(frozen=True)
class _Sequence:
    """A spectrum, and a kernel at the edge of its Sobolev class."""

    decay: Literal["polynomial", "exponential"]
    r: float
    beta: float

    def __str__(self) -> str:
        return f"{self.decay}, r = {self.r:g}, beta = {self.beta:g}"

    def dimension(self, records: int) -> int:
        return theory.dimension(self.decay, records, r=self.r, beta=self.beta, noise_sd=_NOISE_SD)

    def exact_risk(self, records: int) -> float:
        """Return the risk of least squares without taming, from the mean of an inverse Wishart."""
        size = self.dimension(records)
        eigenvalues, _, bias, rest = _truth(self, size)
        return bias + (_NOISE_SD**2 + rest) * (1 / eigenvalues).sum() / (records - size - 1)

    def wishart_loss(self, records: int, rng: Generator) -> float:
        """Draw the normal equations from their exact law, by Bartlett's decomposition."""
        size = self.dimension(records)
        eigenvalues, theta, bias, rest = _truth(self, size)
        root = np.tril(rng.normal(size=(size, size)), -1)
        np.fill_diagonal(root, np.sqrt(rng.chisquare(records - np.arange(size))))
        root *= np.sqrt(eigenvalues / records)[:, None]
        noise = rng.normal(0, np.sqrt((_NOISE_SD**2 + rest) / records), size)
        estimate = tamed_least_squares(root @ root.T, root @ (theta @ root + noise), eigenvalues)
        return bias + float(((estimate - theta) ** 2).sum())

    def direct_fit(self, records: int, size: int, law: str, rng: Generator) -> Floats:
        """Draw every record, and return the tamed estimate."""
        eigenvalues, theta, _, rest = _truth(self, size)
        x = rng.normal(size=(records, size)) * np.sqrt(eigenvalues)
        y = x @ theta + rng.normal(0, np.sqrt(rest), records)
        if law == "logistic":
            y += rng.logistic(0, _NOISE_SD * np.sqrt(3) / np.pi, records)
        else:
            y += rng.normal(0, _NOISE_SD, records)
        return tamed_least_squares(x.T @ x / records, x.T @ y / records, eigenvalues)


@cache
def _truth(model: _Sequence, size: int) -> tuple[Floats, Floats, float, float]:
    """Return `size` eigenvalues and coefficients, and the other modes' bias and variance in y."""
    k = np.arange(1.0, 20_001 if model.decay == "polynomial" else 101)
    eigenvalues = k ** (-2 * model.r) if model.decay == "polynomial" else np.exp(-model.r * k)
    theta = np.sqrt(eigenvalues**model.beta / (k if model.decay == "polynomial" else 1))
    tail = theta[size:] ** 2
    return eigenvalues[:size], theta[:size], float(tail.sum()), float(eigenvalues[size:] @ tail)


_MODELS = (
    _Sequence("polynomial", 1, 1),
    _Sequence("polynomial", 1, 2),
    _Sequence("polynomial", 0.5, 1),
    _Sequence("exponential", 1, 1),
    _Sequence("exponential", 1, 2),
)


def rates(lab: Lab) -> Experiment:
    """Fit the slope of the risk against the number of records."""
    findings: list[Finding] = []
    curves: dict[str, list[Series]] = {"polynomial": [], "exponential": []}
    few, many = lab.size(quick=(6, 200), full=(200, 5000))
    for model in _MODELS:
        runs = few if model.dimension(_RECORDS[-1]) > 20 else many
        losses = np.array(lab.replicate(str(model), partial(_losses, model), runs))
        risks = [
            Finding.mean(f"risk: {model}, M = {m:,}", x)
            for m, x in zip(_RECORDS, losses.T, strict=True)
        ]
        exact = [model.exact_risk(records) for records in _RECORDS]
        rate = theory.minimax_rate(model.decay, r=model.r, beta=model.beta)
        findings.append(_slope(f"slope: {model}", risks).against(rate, "theory", tolerance=0.03))
        findings += [risks[i].against(exact[i], "theory") for i in (0, -1)]
        colour = len(curves[model.decay]) // 2
        line = exact[3] * np.divide(_RECORDS, _RECORDS[3]) ** -rate
        curves[model.decay] += [
            Series.of(f"r = {model.r:g}, beta = {model.beta:g}", _RECORDS, risks, "points", colour),
            Series("", _RECORDS, line, style="reference", colour=colour),
        ]
    description = (
        f"The tamed estimator at the dimension of theory.dimension, with noise of sd {_NOISE_SD} "
        f"and M = 4^4 to 4^10 records: {many:,} draws of the normal equations, or {few} where the "
        "dimension passes 20. A slope is minus that of log risk on log M, and the dashed lines "
        "have the minimax slope. A risk is held to the exact formula for least squares."
    )
    panels = [
        Panel(f"{decay.capitalize()} decay", "records M", "squared error", series, log="xy")
        for decay, series in curves.items()
    ]
    return Experiment("The two minimax rates", description, findings, panels)


def _losses(model: _Sequence, rng: Generator) -> list[float]:
    return [model.wishart_loss(records, rng) for records in _RECORDS]


def _slope(quantity: str, risks: list[Finding]) -> Finding:
    centred = np.log(_RECORDS) - np.log(_RECORDS).mean()
    weights = -centred / (centred @ centred)
    values, errors = np.transpose([(risk.value, risk.error) for risk in risks])
    return Finding(
        quantity, float(weights @ np.log(values)), float(np.linalg.norm(weights * errors / values))
    )


def taming(lab: Lab) -> Experiment:
    """Count how often the estimate is set to zero."""
    runs, sizes = lab.size(quick=150, full=10_000), (8, 10, 12, 16, 20, 24, 32, 48)
    references = {10: 0.92, 12: 0.74, 32: 0.003}
    findings = []
    for records in sizes:
        fits = lab.replicate(
            f"taming {records}", partial(_MODELS[0].direct_fit, records, 8, "normal"), runs
        )
        finding = Finding.rate(f"share tamed, M = {records}", [not fit.any() for fit in fits])
        if records in references:
            finding = finding.against(references[records], "ours", tolerance=0.01)
        findings.append(finding)
    description = (
        f"The share of {runs:,} samples in which the estimate is set to zero, for 8 modes of the "
        "spectrum 1/k^2. The references come from a separate implementation of ours."
    )
    panel = Panel(
        "How often taming acts", "records M", "share tamed", [Series.of("", sizes, findings)]
    )
    return Experiment("Taming", description, findings, [panel])


def noise_laws(lab: Lab) -> Experiment:
    """Compare the risk under two laws of the noise."""
    runs, model, records = lab.size(quick=300, full=20_000), _MODELS[0], 256
    size = model.dimension(records)
    _, theta, bias, _ = _truth(model, size)
    findings = []
    for law in ("Gaussian", "logistic"):
        fits = lab.replicate(f"{law} noise", partial(model.direct_fit, records, size, law), runs)
        risk = Finding.mean(f"risk, {law} noise", bias + ((fits - theta) ** 2).sum(axis=1))
        findings.append(risk.against(model.exact_risk(records), "theory"))
    description = (
        f"{runs:,} samples of {records} records each ({model}), with noise of equal variance. The "
        "exact risk depends on the noise only through its variance."
    )
    return Experiment("Gaussian and logistic noise", description, findings)
