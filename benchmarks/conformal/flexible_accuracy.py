"""The flexible model against its peers, on real tables.

``python -m benchmarks.conformal.flexible_accuracy`` rewrites the measured section of
docs/conformal/flexible.md, in about ten minutes.
"""

import logging
import warnings
from collections.abc import Callable, Mapping
from statistics import geometric_mean
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks.conformal import peers, tables
from benchmarks.pages import DOCS, markdown_table, write_section
from surestat.conformal import ConformalClassifier, ConformalRegressor, ConformalRidge

_PEERS = {
    "MAPIE CV+": peers.mapie_cv_plus,
    "MAPIE quantile": peers.mapie_quantile,
    "crepes": peers.crepes_forest,
    "CatBoost": peers.catboost_normalized,
}
_OURS = {
    "`ConformalRegressor`": lambda X, y: ConformalRegressor().fit(X, y).predict_interval,
    "`ConformalRidge`": lambda X, y: ConformalRidge(standardize=True).fit(X, y).predict_interval,
}
_FOR_LABELS = {
    "`ConformalClassifier`": lambda X, y: ConformalClassifier().fit(X, y).predict_set,
    "MAPIE split": peers.mapie_split_sets,
    "MAPIE cross": peers.mapie_cross_sets,
}
_TREES_ARE_WRONG = ("meats", "credit")  # These are nearly linear.


def main() -> None:
    """Run the comparisons and write their tables."""
    warnings.simplefilter("ignore")  # MAPIE is talkative.
    logging.disable(logging.INFO)
    with threadpool_limits(1):
        parts = [_intervals(), _diamonds(), _labels()]
    write_section(DOCS / "conformal/flexible.md", "measured", "\n\n".join(parts))


def _intervals() -> str:
    tuned, fresh = map(_relative_scores, (tables.TUNED_ON, tables.FRESH))
    groups = {
        f"{len(tuned)} tables used in tuning": tuned,
        "the same, without two nearly linear ones": {
            name: found for name, found in tuned.items() if name not in _TREES_ARE_WRONG
        },
        f"{len(fresh)} tables not used in tuning": fresh,
    }
    rows = []
    for title, group in groups.items():
        scores, coverages = np.stack([*group.values()], axis=-1)
        worst = f"{scores[0].max():.2f} ({list(group)[scores[0].argmax()]})"
        means = [f"{geometric_mean(row):.3f}" for row in scores]
        rows.append([title, means[0], worst, f"{coverages[0].mean():.1%}", *means[1:]])
    ours, *others = [*_OURS, *_PEERS]
    return markdown_table(["Interval score", ours, "its worst", "its coverage", *others], rows)


def _relative_scores(sources: Mapping[str, tables.Source]) -> dict[str, Any]:
    """Return each method's score over the best peer's, and its coverage, by table."""

    def measure(intervals: Any, _y: Any, truth: Any) -> tuple[float, float]:
        inside = (intervals.min(axis=1) <= truth) & (truth <= intervals.max(axis=1))
        return tables.interval_score(intervals, truth).mean(), inside.mean()

    found = {}
    for name, source in sources.items():
        scores, coverages = _means(_OURS | _PEERS, source, measure)
        found[name] = np.array([scores / scores[len(_OURS) :].min(), coverages])
        print(name, found[name][0].round(2), flush=True)
    return found


def _diamonds() -> str:
    X, y = tables.load(*tables.TUNED_ON["diamonds"])
    train, new = np.split(np.random.default_rng(0).permutation(len(y)), [5000])
    edges = [0.5, 1, 1.5, 2]
    bands = np.digitize(X["carat"].iloc[new], edges)
    result = ConformalRegressor().fit(X.iloc[train], y[train]).assess(X.iloc[new], y[new], bands)
    shares = ", ".join(f"{group.coverage:.1%}" for group in result.groups.values())
    return (
        f"Fitted to 5,000 diamonds, it covers {shares} of the others in the bands of carats that "
        f"are cut at {', '.join(map(str, edges))}. Its least lower bound is "
        f"${result.lower.min():.0f}."
    )


def _labels() -> str:
    def measure(sets: Any, y: Any, truth: Any) -> tuple[float, float]:
        return sets.sum(axis=1).mean(), sets[np.unique(y) == truth[:, None]].sum() / len(truth)

    found = {name: _means(_FOR_LABELS, source, measure) for name, source in tables.CLASSES.items()}
    rows = [
        [name, *(f"{size:.2f} ({coverage:.1%})" for size, coverage in means.T)]
        for name, means in found.items()
    ]
    sizes = np.transpose([means[0] for means in found.values()])
    rows.append(["geometric mean", *(f"{geometric_mean(row):.2f}" for row in sizes)])
    return markdown_table(["Labels in a set (coverage)", *_FOR_LABELS], rows)


def _means(methods: Mapping[str, Any], source: tables.Source, measure: Callable[..., Any]) -> Any:
    """Return the measures of each method, (2, methods), averaged over the table's splits."""
    runs = [
        [measure(method(X, y)(new), y, truth) for method in methods.values()]
        for X, y, new, truth in tables.splits(source)
    ]
    return np.mean(runs, axis=0).T


if __name__ == "__main__":
    main()
