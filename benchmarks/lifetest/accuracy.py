"""Coverage of the bounds, and error under faults: ``python -m benchmarks.lifetest.accuracy``.

It rewrites two tables in docs/lifetest, and takes about four minutes.
"""

from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np

from benchmarks.pages import DOCS, markdown_table, write_section
from surestat import NoEstimateError, lifetest

_PAGES = DOCS / "lifetest"
_X = np.tile([0, 0.5, 1], 3)
# Times, (a0, a1, b0, b1) and the use stress. The first is the igniters' fit, with x from 1/kelvin.
_DESIGNS = {
    "igniters": ((10, 20, 30), (3.2244, -0.8164, 0.5485, 0), -0.542),
    "steep": ((1, 2, 4), (1.6, -1.5, np.log(3), 0), -0.5),
    "mild": ((1, 1.5, 2.5), (1, -0.5, 1, 0), -0.5),
    "paper's": ((1, 1.5, 2.5), (1, -0.5, 0.8, 0.4), -0.5),
}
_CELL = np.eye(9)
_FAULTS: dict[tuple[str, str], Callable[[np.ndarray], np.ndarray]] = {
    ("steep", "none"): lambda f: f,
    ("steep", "3% of all devices are duds"): lambda f: 0.03 + 0.97 * f,
    ("steep", "first cell 0.31, not 0.01"): lambda f: f + 0.3 * _CELL[0],
    ("steep", "middle cell 0.68, not 0.38"): lambda f: f + 0.3 * _CELL[4],
    ("mild", "last cell 0.26, not 0.76"): lambda f: f - 0.5 * _CELL[8],
}


def _samples(name: str, tested: int, runs: int, fault: Any = np.positive) -> Iterator[Any]:
    """Yield, for each simulated test, `lifetest.fit` with all but gamma filled in."""
    times, (a0, a1, b0, b1), use = _DESIGNS[name]
    design = {"x": _X, "time": np.repeat(times, 3), "tested": np.full(9, tested)}
    z = np.exp(b0 + b1 * _X) * (np.log(design["time"]) - a0 - a1 * _X)
    options = {
        "stress": {"x": "linear"},
        "shape": "varying" if b1 else "constant",
        "use": {"x": use},
        "family": "loglogistic",
        "duds": 0,
    }
    for failed in np.random.default_rng(0).binomial(tested, fault(1 / (1 + np.exp(-z))), (runs, 9)):
        yield partial(lifetest.fit, design | {"failed": failed}, **options)


def _true_life(name: str) -> float:
    _, (a0, a1, b0, b1), use = _DESIGNS[name]
    return np.exp(a0 + a1 * use - np.log(9) / np.exp(b0 + b1 * use))


def _coverage(name: str) -> list[str]:
    truth, constant = _true_life(name), name != "paper's"
    covered: dict[str, list[bool]] = {
        key: [] for key in ("rao", "profile", "wald", "bootstrap", "tuned")
    }
    for run, fit_with in enumerate(_samples(name, 10, 4000)):
        with suppress(NoEstimateError):
            fit = fit_with(gamma=fit_with().gamma)  # The robust fit alone.
            for method in ("rao", "profile", "wald") if run < 1000 else ("rao",):
                covered[method].append(fit.quantile(0.1, method=method).low <= truth)
            if constant and run < 500:
                bound = fit.quantile(0.1, method="bootstrap", n_resamples=299, rng=run)
                covered["bootstrap"].append(bound.low <= truth)
                covered["tuned"].append(fit_with(gamma="tuned").quantile(0.1).low <= truth)
    shares = [f"{np.mean(hits):.3f}" if hits else "" for hits in covered.values()]
    return [name, *shares, f"{1 - len(covered['rao']) / 4000:.1%}"]


def _errors(name: str, fault: str) -> list[str]:
    lives = []
    for fit_with in _samples(name, 100, 200, _FAULTS[name, fault]):
        with suppress(NoEstimateError):
            fits = [fit_with(gamma=gamma) for gamma in (0, "auto", 1, "tuned")]
            fits.append(fits[1].refit(without=fits[1].bad_cell_test().flagged))
            lives.append([fit.quantile(0.1, method="wald").value for fit in fits])
    errors = np.sqrt(np.mean(np.log(np.array(lives) / _true_life(name)) ** 2, axis=0))
    return [name, fault, *(f"{error:.2f}" for error in errors)]


def main() -> None:
    """Simulate, and rewrite the tables."""
    header = [
        "Design",
        "Rao",
        "Profile",
        "Wald",
        "Bootstrap",
        "Rao, tuned gamma",
        "No estimate",
    ]
    write_section(
        _PAGES / "coverage.md", "coverage", markdown_table(header, map(_coverage, _DESIGNS))
    )
    header = [
        "Design",
        "Fault",
        "Gamma 0",
        "Default",
        "Gamma 1",
        "Tuned",
        "Default, less a flagged cell",
    ]
    write_section(
        _PAGES / "mathematics.md",
        "faults",
        markdown_table(header, [_errors(*case) for case in _FAULTS]),
    )


if __name__ == "__main__":
    main()
