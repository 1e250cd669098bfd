"""Coverage and width of the path models: ``python -m benchmarks.conformal.paths_accuracy``.

It rewrites the measured section of docs/conformal/paths.md.
"""

from collections.abc import Iterator
from typing import Any
from unittest.mock import patch

import numpy as np
from sklearn.base import clone

from benchmarks.conformal.paths import sparse
from benchmarks.conformal.problems import Problem, gaussian
from benchmarks.pages import DOCS, markdown_table, write_section
from surestat.conformal import ConformalHuber, ConformalLasso, ConformalQuantile

_MODELS = {
    "lasso": ConformalLasso(),
    "Huber": ConformalHuber(),
    "pseudo-Huber": ConformalHuber(smooth=True),
    "quantile": ConformalQuantile(),
}
_RUNS = {(19, 10): 300, (49, 25): 200, (49, 100): 100, (199, 100): 60}
_SHARE_RUNS, _NEW = 40, 50


def main() -> None:
    """Run both experiments and write their tables."""
    write_section(DOCS / "conformal/paths.md", "measured", f"{_coverages()}\n\n{_shares()}")


def _trials(model: Any, problems: list[Problem]) -> Iterator[tuple[float, float]]:
    """Yield the coverage and the median width of the 90% sets for each problem."""
    for seed, (X, y, new, truth) in enumerate(problems):
        sets = clone(model).set_params(random_state=seed).fit(X, y).predict_set(new)
        held = [np.any((s[:, 0] <= t) & (t <= s[:, 1])) for s, t in zip(sets, truth, strict=True)]
        yield np.mean(held), np.median([np.diff(pieces).sum() for pieces in sets])


def _coverages() -> str:
    def cell(model: Any, size: tuple[int, int], runs: int) -> str:
        problems = [gaussian(*size, _NEW, rng=seed) for seed in range(runs)]
        shares, widths = np.transpose(list(_trials(model, problems)))
        return f"{shares.mean():.3f} ± {shares.std() / np.sqrt(runs):.3f} ({np.median(widths):.1f})"

    rows = [
        [f'{name}, `"{alpha}"`']
        + [cell(clone(model).set_params(alpha=alpha), *each) for each in _RUNS.items()]
        for name, model in _MODELS.items()
        for alpha in ("auto", "cv")
    ]
    return (
        "Coverage of 90% sets, with its standard error and, in brackets, the median width. The "
        "designs are Gaussian, of these (rows, columns), with dense coefficients of norm 2 and "
        "noise of variance 1: "
        f"{', '.join(map(str, _RUNS.values()))} samples of {_NEW} new rows each.\n\n"
        + markdown_table(["model", *map(str, _RUNS)], rows)
    )


def _shares() -> str:
    shares, rows = (0.1, 0.2, 0.35, 0.5, 0.7), []
    for name in ("lasso", "Huber", "quantile"):
        setting = f"surestat.conformal._estimators.{name.lower()}.TUNING_SHARE"
        for n, d in ((200, 10), (200, 40), (200, 100)):
            problems = [sparse(n, d, _NEW, seed) for seed in range(_SHARE_RUNS)]
            rows.append([name, str((n, d))])
            for share in shares:
                with patch(setting, share):
                    widths = [width for _, width in _trials(_MODELS[name], problems)]
                rows[-1].append(f"{np.mean(widths):.2f}")
    return (
        f'Width of the 90% sets of `"auto"` by the share of rows that tune, over {_SHARE_RUNS} '
        "samples in which ten columns have the coefficient 1.\n\n"
        + markdown_table(["model", "size", *map(str, shares)], rows)
    )


if __name__ == "__main__":
    main()
