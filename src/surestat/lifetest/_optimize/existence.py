"""Why no finite estimate exists, and what the engineer can do about it.

These checks run only after a fit has failed. The design may lack rank, or time and stress may
separate the failures from the survivors, which a linear program detects (Albert and Anderson 1984).
"""

import numpy as np

from surestat._core.checks import listing
from surestat._core.errors import NoEstimateError
from surestat._core.reporting.summary import format_number
from surestat._core.types import Floats
from surestat.lifetest._input.stress import describe
from surestat.lifetest._model.model import Model
from surestat.lifetest._optimize.newton import Minimum

_FIX_SHAPE = "fix the shape at a known value (shape=2.0, or --shape 2)"
_TOO_FEW_TIMES = (
    "The failures are too few, or fall at too few distinct times, for a finite estimate of the "
    f"shape. Test longer or with more devices, inspect more often, or {_FIX_SHAPE}."
)
# Keeps the linear program for separation within a fraction of a second.
_MOST_CONSTRAINTS = 5_000


def why_no_regression(model: Model, first: Minimum) -> NoEstimateError:
    """Explain why even maximum likelihood with a constant shape does not exist."""
    if first.found[0]:
        return NoEstimateError(
            "Failures fall with time, or do not rise, so no life distribution fits. Check that "
            "the failed column counts failures and not survivors, and that no stress is left "
            f"out; or {_FIX_SHAPE}."
        )
    if not model.cells.one_shot:
        cause = _no_failures(model) or _unidentified(model) or _one_stress_level(model)
        return NoEstimateError(cause or _TOO_FEW_TIMES)
    cause = (
        _no_survivors(model)
        or _no_failures(model)
        or _unidentified(model)
        or _one_stress_level(model)
    )
    return NoEstimateError(cause or _separation(model, first.theta[:, 0]))


def why_no_refinement(model: Model, gamma: float) -> NoEstimateError:
    """Explain why a varying shape or gamma > 0 has no estimate, though the regression has."""
    if model.n_shape > 1:
        anywhere = np.linspace(0.1, 0.5, len(model.names))[:, None]
        if not _has_full_rank(model.working.directions(anywhere)):
            return NoEstimateError(
                "These cells do not identify a varying shape: it needs at least two inspection "
                "times at each of two levels of every stress. Use a constant shape."
            )
        return NoEstimateError(
            f"With a varying shape and gamma {gamma:g} the best fit is not finite: at some stress "
            "the fitted curve becomes a step, or flat in time. Use a constant shape"
            f"{' or a smaller gamma' if gamma else ''}, or test more devices at more times."
        )
    return NoEstimateError(
        f"At gamma {gamma:g} the best fit is a step function, which writes off some of the "
        "observed outcomes as errors. Use a smaller gamma, or gamma 'auto', which keeps them."
    )


def _no_survivors(model: Model) -> str | None:
    failures, survivors = model.cells.counts.sum(axis=1)
    if not survivors:
        return (
            f"There are no survivors: all {failures:,.0f} devices had failed, which shows only "
            "that life is shorter than the times tried. Inspect earlier or lower the stress."
        )
    return None


def _no_failures(model: Model) -> str | None:
    cells = model.cells
    if cells.counts[0].any():
        return None
    cell = int(np.lexsort([cells.time, cells.tested])[-1])
    weibayes = (
        "With a known shape (shape=, --shape) and a known effect of each stress (fixed=, --fixed), "
        "all the survivors give a bound on life (Weibayes)"
        + ("; it takes no lots, since nothing shows how they differ" * (cells.lot is not None))
        + ("; it takes no failures at time 0" * bool(cells.failures))
    )
    return (
        f"There are no failures {'after time 0 ' if cells.failures else ''}among the "
        f"{cells.devices:,} devices, so life cannot be estimated. "
        f"Test longer or at a higher stress. The {cells.tested[cell]:,.0f} at time "
        f"{format_number(cells.time[cell])}{describe(cells.condition(cell), ' and ')} do show a "
        f"reliability there of at least {0.05 ** (1 / cells.tested[cell]):.4g} with 95% "
        f"confidence. {weibayes}."
    )


def _unidentified(model: Model) -> str | None:
    cells = model.cells
    for stress, values in zip(cells.stresses, cells.settings, strict=False):
        if stress.labels and np.ptp(values) == 0:
            return (
                f"The stress {stress.name!r} has only one level, {stress.shown(values[0])!r}, so "
                "its effect is not identified. Test at a second level, leave it out, or give its "
                "known activation energy or exponent (fixed=, --fixed)."
            )
    if not _has_full_rank(model.design[:-1]):
        return (
            f"The stresses {listing(s.name for s in cells.stresses)} change together, so their "
            "effects are not identified. Leave one out, or test other combinations."
        )
    if not cells.one_shot or _has_full_rank(model.working.linear):
        return None
    cause = "The inspection time is tied to the stress"
    if np.ptp(cells.time) == 0:
        cause = f"There is only one inspection time, {format_number(cells.time[0])}"
    return f"{cause}, so the shape is not identified. Inspect at a second time, or {_FIX_SHAPE}."


def _one_stress_level(model: Model) -> str | None:
    """Name a stress whose failures, or survivors, all lie at its edge: the usual separation."""
    cells = model.cells
    for outcome, counts in zip(("failures", "survivors"), cells.counts, strict=True):
        if outcome == "survivors" and not cells.one_shot:
            break
        for stress, values in zip(cells.stresses, cells.settings, strict=False):
            if stress.slope is not None:
                continue
            seen = np.unique(values[counts > 0])
            if stress.levels and len(seen) < len(stress.levels):
                level = stress.shown(np.setdiff1d(values, seen)[0])
                return (
                    f"There are no {outcome} where {stress.name} = {level}, so that level's "
                    "effect is infinite (separation). Merge it with another level, leave it out, "
                    "or test it at other times."
                )
            if not stress.levels and len(seen) == 1 and seen[0] in (values.min(), values.max()):
                edge = "top" if seen[0] > values.min() else "lowest"
                return (
                    f"There are {outcome} only at the {edge} stress, {stress.name} = {seen[0]:g}, "
                    f"so the effect of stress is infinite (separation). Get {outcome} at a second "
                    f"level: test it {'longer' if outcome == 'failures' else 'earlier'}, or with "
                    "more devices. Or give the known activation energy or exponent "
                    "(fixed=, --fixed)."
                )
    return None


def _separation(model: Model, last: Floats) -> str:
    direction = _separating_direction(model, last)
    if direction is None:
        return (
            "The likelihood is too flat for a stable maximum. Check for a mistyped time or "
            "stress, leave out a stress that nearly repeats another, or test more devices."
        )
    if not model.fixed_shape and direction[-1] < -1e-7:
        return (
            "Failures fall with time: at each stress they all come before the survivors "
            "(separation). Check that the failed column counts failures and not survivors."
        )
    return (
        "Time and stress separate the failures from the survivors completely (separation), so the "
        "best fit is a step and no parameter is finite. Add cells in which only some devices "
        f"fail{'' if model.fixed_shape else f', or {_FIX_SHAPE}'}."
    )


def _separating_direction(model: Model, last: Floats) -> Floats | None:
    """Return e with design'e >= 0 wherever a device failed and <= 0 wherever one survived."""
    from scipy.optimize import linprog

    failures, survivors = model.cells.counts > 0
    signed = np.hstack([model.working.linear[:, failures], -model.working.linear[:, survivors]])
    # The constraints that bind are those of the cells nearest the last iterate's plane.
    binding = signed[:, np.argsort(last @ signed)[:_MOST_CONSTRAINTS]]
    best = linprog(-signed.sum(axis=1), -binding.T, np.zeros(binding.shape[1]), bounds=(-1, 1))
    return best.x if best.success and best.fun < -1e-7 else None


def _has_full_rank(columns: Floats) -> bool:
    eigenvalues = np.linalg.eigvalsh(columns @ columns.T)
    return bool(eigenvalues[0] > 1e-12 * eigenvalues[-1])
