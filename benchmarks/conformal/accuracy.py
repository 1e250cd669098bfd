"""Width and coverage of the ridge intervals: ``python -m benchmarks.conformal.accuracy``.

It also measures how often `assess` withdraws its guarantee, and rewrites the measured sections of
docs/conformal/mathematics.md and reference.md.
"""

from typing import Any

import numpy as np
from sklearn.linear_model import Ridge

from benchmarks.conformal.problems import Problem, cv_plus, gaussian, split
from benchmarks.pages import DOCS, markdown_table, write_section
from surestat.conformal import ConformalKernelRidge, ConformalRidge, NaiveRidge

# Name, columns, options of the design, and a penalty that suits it.
_DESIGNS: tuple[tuple[str, int, dict[str, Any], float], ...] = (
    ("Gaussian, strong signal", 100, {"signal": 3}, 11),
    ("Gaussian, weak signal", 100, {"signal": 1}, 100),
    ("Gaussian, weak signal", 1000, {"signal": 1}, 1000),
    ("Gaussian, strong signal", 10, {"signal": 3}, 1),
    ("rows of uneven length", 100, {"signal": 1, "uneven": True}, 20),
    ("rows of uneven length", 400, {"signal": 1, "uneven": True}, 20),
)
_WIDTH_RUNS, _COVERAGE_RUNS = 10, 500
_BATCH_RUNS = 1000


def main() -> None:
    """Run the experiments and write their tables."""
    write_section(DOCS / "conformal/mathematics.md", "measured", f"{_widths()}\n\n{_coverages()}")
    write_section(DOCS / "conformal/reference.md", "measured", _withdrawals())


def _widths() -> str:
    rows = []
    for name, d, options, alpha in _DESIGNS:
        problems = (gaussian(200, d, 200, rng=seed, **options) for seed in range(_WIDTH_RUNS))
        means = np.mean([_mean_widths(problem, alpha) for problem in problems], axis=0)
        rows.append([name, str(d), f"{alpha:g}", *(f"{mean:.3f}" for mean in means)])
    methods = ["studentized", "loo", "absolute", "jackknife+", "CV+", "split", '`"auto"`']
    return (
        f"Mean width of 90% intervals over {_WIDTH_RUNS} samples of 200 training and 200 new rows. "
        "All methods see the same samples, and all but the last the same penalty. The jackknife+, "
        "CV+ (5 folds) and split (halves) are MAPIE's.\n\n"
        + markdown_table(["design", "columns", "alpha", *methods], rows)
    )


def _mean_widths(problem: Problem, alpha: float) -> list[float]:
    X, y, new, _ = problem
    ours = [ConformalRidge(alpha, conformity_score=s) for s in ("studentized", "loo", "absolute")]
    *fixed, tuned = (model.fit(X, y).predict_interval(new) for model in (*ours, ConformalRidge()))
    peers = cv_plus(Ridge(alpha), X, y, -1), cv_plus(Ridge(alpha), X, y), split(Ridge(alpha), X, y)
    theirs = [peer.predict_interval(new)[1][..., 0] for peer in peers]
    return [np.diff(ends).mean() for ends in (*fixed, *theirs, tuned)]


def _coverages() -> str:
    models = {
        'ridge, `"auto"`': ConformalRidge(),
        'ridge, `"auto"`, standardized': ConformalRidge(standardize=True),
        'ridge, `"cv"`': ConformalRidge("cv"),
        'kernel ridge, `"auto"`': ConformalKernelRidge(),
        'kernel ridge, `"cv"`': ConformalKernelRidge("cv"),
        "`NaiveRidge`": NaiveRidge(),
    }
    sizes = ((19, 10), (19, 50), (49, 25), (199, 100))
    rows = [[name, *(_coverage(model, *size) for size in sizes)] for name, model in models.items()]
    return (
        "Coverage of 90% sets on Gaussian designs of these (rows, columns), with its standard "
        f"error, over {_COVERAGE_RUNS:,} samples ({_COVERAGE_RUNS // 10} in the last column) of "
        "100 new rows each.\n\n" + markdown_table(["model", *map(str, sizes)], rows)
    )


def _coverage(model: Any, n: int, d: int) -> str:
    runs = _COVERAGE_RUNS if n < 100 else _COVERAGE_RUNS // 10
    problems = (gaussian(n, d, 100, rng=seed) for seed in range(runs))
    shares = [
        np.mean(model.fit(X, y).predict_pvalue(new, truth) > 0.1) for X, y, new, truth in problems
    ]
    return f"{np.mean(shares):.3f} ± {np.std(shares) / np.sqrt(runs):.3f}"


def _withdrawals() -> str:
    shifts, sizes = (0.0, 0.25, 0.5, 1.0, 3.0), ((30, 30), (1000, 10), (200, 200), (2000, 2000))
    rows = [[str(size), *(f"{_withdrawn(*size, shift):.1%}" for shift in shifts)] for size in sizes]
    return (
        "The share of batches whose guarantee is withdrawn, by (training rows, new rows), when one "
        "of ten normal columns moves by so many standard deviations. Each figure is from "
        f"{_BATCH_RUNS // 10} samples, or {_BATCH_RUNS:,} without a shift "
        "(`python -m benchmarks.conformal.accuracy`).\n\n"
        + markdown_table(["rows", *(f"{shift:g}" for shift in shifts)], rows)
    )


def _withdrawn(n: int, m: int, shift: float) -> float:
    kinds = []
    for seed in range(_BATCH_RUNS // 10 if shift else _BATCH_RUNS):
        X, y, new, truth = gaussian(n, 10, m, rng=seed)
        new[:, 0] += shift
        result = ConformalRidge(1.0).fit(X, y).assess(new, None if shift else truth)
        kinds.append(result.guarantee.kind)
    return kinds.count("none") / len(kinds)


if __name__ == "__main__":
    main()
