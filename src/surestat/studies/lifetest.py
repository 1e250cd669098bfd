"""The experiments of Gonzalez, Jaenada and Pardo (arXiv 2502.20467) on one-shot devices."""

from functools import partial
from typing import Any

import numpy as np

from surestat import NoEstimateError, lifetest
from surestat._core.types import Floats
from surestat.studies import Experiment, Finding, Lab, Panel, Series, Study

ELECTRO_EXPLOSIVE = {
    "kelvin": [308] * 3 + [318] * 3 + [328] * 3,
    "time": [10, 20, 30] * 3,
    "tested": [10] * 9,
    "failed": [3, 3, 7, 1, 5, 7, 6, 7, 9],
}
_RECIPROCAL: dict[str, Any] = {
    "stress": {"kelvin": "reciprocal"},
    "shape": "varying",
    "family": "loglogistic",
}
# By gamma: the paper's (a0, a1, b0, b1), and the least objective, computed to 40 digits.
_PUBLISHED = {
    0.1: ((-11.0716, 4421.303, 5.0544, -1440.1036), -9.4305832538),
    0.2: ((-11.1037, 4430.991, 5.0508, -1439.4333), -4.4538490809),
    0.3: ((-10.4249, 4213.497, 3.7787, -1026.4958), -2.8088433689),
    0.4: ((-10.0718, 4101.951, 3.5032, -935.2010), -1.9957116090),
    0.5: ((-11.0531, 4415.347, 5.0611, -1439.0802), -1.5145829134),
}

_DESIGN = {
    "x": np.tile([0, 0.5, 1], 3),
    "time": np.repeat([1, 1.5, 2.5], 3),
    "tested": np.full(9, 100),
}
_LINEAR: dict[str, Any] = {"stress": {"x": "linear"}, "shape": "varying", "family": "loglogistic"}
_TRUTH = {"scale:intercept": 1.0, "scale:x": -0.5, "shape:intercept": 0.8, "shape:x": 0.4}
_TRUE_B0, _FALSE_B0 = {"shape:intercept": 0.8}, {"shape:intercept": 0.35}
_GAMMAS = (0.0, 0.4, 1.0)
_MEASURES = ("error", "Wald level", "Wald power", "Rao level", "Rao power")
# From 10,000 runs of a separate program: error, Wald level and Wald power, by contamination.
_REFERENCE_RUNS = 10_000
_REFERENCE = {
    0.0: ((0.123, 0.055, 0.824), (0.124, 0.056, 0.815), (0.128, 0.057, 0.794)),
    0.25: ((0.152, 0.093, 0.547), (0.148, 0.083, 0.576), (0.147, 0.077, 0.594)),
    0.5: ((0.228, 0.317, 0.232), (0.213, 0.267, 0.290), (0.200, 0.215, 0.341)),
}


def run(lab: Lab) -> Study:
    """Run the simulation under contamination, the influence functions and the real-data table."""
    remarks = [
        "The values in the paper's plots were not available, so the simulation is held to theory "
        "and to a separate program of ours.",
        "The published estimates are not the minima of the paper's objective: each has a higher "
        "value than ours. So the estimates stand side by side, and only the objectives are judged.",
    ]
    experiments = [_contamination(lab), _influence(), _real_data()]
    return Study("lifetest", "Robust life tests for one-shot devices", lab, experiments, remarks)


def _contamination(lab: Lab) -> Experiment:
    runs, degrees = lab.size(
        quick=(30, (0.0, 0.25, 0.5)), full=(2000, (0.0, 0.125, 0.25, 0.375, 0.5))
    )
    table: dict[tuple[str, float, float], Finding] = {}
    unfitted = 0
    for degree in degrees:
        outcomes = np.array(lab.replicate(f"contamination {degree}", partial(_trial, degree), runs))
        for gamma, rows in zip(_GAMMAS, outcomes.swapaxes(0, 1), strict=True):
            fitted = rows[~np.isnan(rows[:, 0])]
            unfitted += runs - len(fitted)
            for measure, values in zip(_MEASURES, fitted.T, strict=True):
                table[measure, degree, gamma] = _judged(measure, degree, gamma, values)
    panels = [
        Panel(
            measure[0].upper() + measure[1:],
            "contamination c",
            "root mean square error" if measure == "error" else "share rejected",
            [
                Series.of(f"gamma {gamma:g}", degrees, [table[measure, c, gamma] for c in degrees])
                for gamma in _GAMMAS
            ]
            + [Series("nominal", [0, 0.5], [0.05] * 2, style="reference", colour="grey")]
            * ("level" in measure),
        )
        for measure in _MEASURES
    ]
    description = (
        "The paper's design: 9 cells of 100 devices, with the first cell drawn at b0 = 0.8 "
        "(1 - c). The error is over the four coefficients, the level is that of a 5% test of "
        f"b0 = 0.8, and the power that of b0 = 0.35. {runs:,} runs at each c; {unfitted} fits had "
        "no estimate."
    )
    findings = [table[m, c, gamma] for m in _MEASURES for c in _REFERENCE for gamma in _GAMMAS]
    return Experiment("Error, level and power under contamination", description, findings, panels)


def _trial(degree: float, rng: np.random.Generator) -> list[list[float]]:
    """Return the five measures at each gamma, on one sample."""
    x, log_time = _DESIGN["x"], np.log(_DESIGN["time"])
    a0, a1, b0, b1 = _TRUTH.values()
    b0s = b0 * (1 - degree * (np.arange(9) == 0))
    probability = 1 / (1 + np.exp(-np.exp(b0s + b1 * x) * (log_time - a0 - a1 * x)))
    data = _DESIGN | {"failed": rng.binomial(100, probability)}
    return [_measures(data, gamma) for gamma in _GAMMAS]


def _measures(data: dict[str, Any], gamma: float) -> list[float]:
    try:
        fit = lifetest.fit(data, gamma=gamma, **_LINEAR)
        tests = [test(h) for test in (fit.wald_test, fit.rao_test) for h in (_TRUE_B0, _FALSE_B0)]
    except NoEstimateError:
        return [np.nan] * len(_MEASURES)
    error = np.sqrt(np.mean([(fit.params[name] - true) ** 2 for name, true in _TRUTH.items()]))
    return [error, *(test.pvalue < 0.05 for test in tests)]


def _judged(measure: str, degree: float, gamma: float, values: Floats) -> Finding:
    tally = Finding.mean if measure == "error" else Finding.rate
    finding = tally(f"{measure}, c = {degree:g}, gamma {gamma:g}", values)
    if measure == "Rao level" and not degree:
        return finding.against(0.05, "theory")
    if measure.startswith("Rao") or degree not in _REFERENCE:
        return finding
    reference = _REFERENCE[degree][_GAMMAS.index(gamma)][_MEASURES.index(measure)]
    error = finding.error * (len(values) / _REFERENCE_RUNS) ** 0.5
    return finding.against(reference, "ours", error=error, tolerance=0.0005)


def _influence() -> Experiment:
    scenarios = {g: lifetest.assume(_DESIGN, _TRUTH, gamma=g, **_LINEAR) for g in (0, 0.3, 0.5, 1)}
    influence = scenarios[0.5].influence()
    findings = [
        Finding(f"influence on {name}, gamma 0.5", influence[name][0]).against(
            value, "ours", tolerance=1e-6
        )
        for name, value in zip(_TRUTH, (0.288398, -0.301705, -2.330392, 2.699696), strict=True)
    ]
    for gamma, value in ((0.3, 0.992), (0.5, 0.980), (1, 0.948)):
        ratio = np.linalg.det(scenarios[0].covariance) / np.linalg.det(scenarios[gamma].covariance)
        efficiency = Finding(f"efficiency, gamma {gamma:g}", ratio**0.25)
        findings.append(efficiency.against(value, "ours", tolerance=5e-4))
    times = np.geomspace(0.01, 2.5, 40)
    panels = [
        Panel(
            f"Influence on {name}",
            "time of a stray failure at x = 0",
            "move of the estimate",
            [
                Series(f"gamma {g:g}", times, [_stray(t, g)[name] for t in times], style="curve")
                for g in scenarios
            ],
            log="x",
        )
        for name in ("scale:intercept", "shape:intercept")
    ]
    description = (
        "At the true parameters of that design: the influence of failures in the first cell, and "
        "the efficiency against maximum likelihood (fourth root of the ratio of determinants). The "
        "plots add one failed device, ever earlier: its pull grows without bound only at gamma 0."
    )
    return Experiment("Influence functions", description, findings, panels)


def _stray(time: float, gamma: float) -> dict[str, float]:
    """Return the first-order move of the estimate when one more device has failed by `time`."""
    design = {
        name: np.append(_DESIGN[name], more)
        for name, more in (("x", 0), ("time", time), ("tested", 1))
    }
    scenario = lifetest.assume(design, _TRUTH, gamma=gamma, **_LINEAR)
    cell = np.flatnonzero(scenario.cells.time == time)[0]
    return {name: v[cell] / scenario.cells.tested[cell] for name, v in scenario.influence().items()}


def _real_data() -> Experiment:
    findings, ours, theirs = [], [], []
    for gamma, (published, least) in _PUBLISHED.items():
        params = lifetest.fit(ELECTRO_EXPLOSIVE, gamma=gamma, **_RECIPROCAL).params
        rows = {"ours": params, "published": dict(zip(params, published, strict=True))}
        objectives = {source: _objective(row, gamma) for source, row in rows.items()}
        findings += [
            Finding(f"gamma {gamma}: {symbol} (published {value})", params[name])
            for symbol, name, value in zip(("a0", "a1", "b0", "b1"), params, published, strict=True)
        ]
        excess = objectives["published"] - objectives["ours"]
        findings += [
            Finding(f"gamma {gamma}: objective", objectives["ours"]).against(
                least, "ours", tolerance=1e-9
            ),
            Finding(
                f"gamma {gamma}: objective, against the published row's", objectives["ours"]
            ).against(objectives["published"], "paper", "at most"),
            Finding(f"gamma {gamma}: excess of the published row's objective", excess),
        ]
        ours.append(params["shape:kelvin"])
        theirs.append(published[-1])
    gammas = list(_PUBLISHED)
    series = [
        Series("the minimum", gammas, ours),
        Series("published", gammas, theirs, style="published"),
    ]
    description = (
        "90 electro-explosive devices at 308, 318 and 328 K, with scale and shape log-linear in "
        "1/kelvin. The objective is the paper's weighted divergence."
    )
    panel = Panel("Slope of the log shape", "gamma", "b1", series)
    return Experiment("Electro-explosive devices", description, findings, [panel])


def _objective(params: dict[str, float], gamma: float) -> float:
    """Return the divergence as the paper writes it."""
    cells = lifetest.assume(ELECTRO_EXPLOSIVE, params, **_RECIPROCAL).cells
    model = np.array([cells.probability, 1 - cells.probability])
    share = np.array(ELECTRO_EXPLOSIVE["failed"]) / cells.tested
    terms = model**gamma * (model - (1 + 1 / gamma) * np.array([share, 1 - share]))
    return float(np.average(terms.sum(axis=0), weights=cells.tested))
