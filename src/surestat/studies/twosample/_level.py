"""The two calibrations: their level against the number of permutations, and their power."""

import math
from functools import partial
from typing import Literal

import numpy as np

from surestat.studies import Experiment, Finding, Lab, Panel, Series
from surestat.twosample import spectral_test

Calibration = Literal["shared", "published"]

_CALIBRATIONS: tuple[Calibration, ...] = ("shared", "published")
_LEVEL, _CANDIDATES, _COLUMNS = 0.05, 90, 10
# The permutations with which the paper runs each form, as enough to hold the level.
_PAPERS_PERMUTATIONS = {9: 550, None: 350}
# Levels of the published rule, by frequencies and permutations, in 250 runs of a separate program.
_OUR_LEVELS: dict[tuple[int | None, int], float] = {(9, 60): 0.355, (9, 250): 0.08}


def level_experiment(lab: Lab) -> Experiment:
    """Test true nulls under both calibrations."""
    runs, rows = lab.size(quick=(8, 40), full=(500, 200))
    draws = lab.size(quick=(60, 250), full=(60, 250, 350, 550, 1799))
    findings, series = [], []
    variants: list[tuple[str, Calibration, int | None, tuple[int, ...]]] = [
        ("shared", "shared", 9, draws),
        ("published", "published", 9, draws),
        ("published, exact", "published", None, draws[:3]),
    ]
    for label, calibration, n_features, counts in variants:
        levels = []
        for count in counts:
            name = f"{label}, {count:,} permutations"
            trial = partial(_rejects, rows, 0.0, calibration, n_features, count)
            level = Finding.rate(name, lab.replicate(name, trial, runs))
            levels.append(_with_reference(level, calibration, n_features, count))
        findings += levels
        series.append(Series.of(label, counts, levels))
    series.append(Series("0.05", draws, [_LEVEL] * len(draws), style="reference", colour="grey"))
    title = "Level against permutations"
    description = (
        f"The share of true nulls rejected at {_LEVEL}, in {runs} runs of {rows} standard normal "
        f"rows a side with {_COLUMNS} columns; {_CANDIDATES} candidates, and 9 frequencies unless "
        "exact."
    )
    panel = Panel(title, "permutations", "true nulls rejected", series, "x", xticks=draws)
    return Experiment(title, description, findings, [panel])


def calibration_experiment(lab: Lab) -> Experiment:
    """Compare the calibrations' power, with enough permutations for both to hold the level."""
    runs, rows = lab.size(quick=(3, 40), full=(150, 200))
    count, shift = round(_CANDIDATES / _LEVEL) - 1, 0.12
    title = "Power of the two calibrations"
    shared, published = (
        Finding.rate(
            rule, lab.replicate(title, partial(_rejects, rows, shift, rule, 9, count), runs)
        )
        for rule in _CALIBRATIONS
    )
    description = (
        f"All {_COLUMNS} standard normal columns of y move by {shift}. {runs} runs of {rows} rows "
        f"a side, with 9 frequencies and the {count:,} permutations that the published rule needs."
    )
    gain = shared.against(published.value, "ours", "at least", error=published.error)
    return Experiment(title, description, [published, gain])


def _rejects(
    rows: int,
    shift: float,
    calibration: Calibration,
    n_features: int | None,
    count: int,
    rng: np.random.Generator,
) -> bool:
    x, y = rng.normal(size=(2, rows, _COLUMNS))
    return spectral_test(
        x, y + shift, n_features=n_features, calibration=calibration, n_resamples=count, rng=rng
    ).rejected


def _with_reference(
    level: Finding, calibration: str, n_features: int | None, count: int
) -> Finding:
    labellings = count + 1
    if calibration == "shared":
        return level.against(math.floor(_LEVEL * labellings) / labellings, "theory")
    if count == _PAPERS_PERMUTATIONS[n_features]:
        return level.against(_LEVEL, "paper", "at most")
    if known := _OUR_LEVELS.get((n_features, count)):
        return level.against(known, "ours", error=math.sqrt(known * (1 - known) / 250))
    bound = max(_LEVEL, _CANDIDATES / labellings)
    return level.against(bound, "theory", "at most") if bound < 1 else level
