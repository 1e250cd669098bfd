"""How far the kernel reaches.

A kernel that goes on beyond the last lag biases all the others, and autoregressive noise hides the
sign of it: the fit bends to zero at the last lag and looks finished. So where the data show a tail,
the lags are extended until the kernel has died out well inside them. The lags that were asked for
are reported from that longer fit, and ``lags="auto"`` reports them all.
"""

from collections.abc import Callable, Sequence
from itertools import compress

import numpy as np

from surestat._core.errors import NoEstimateError
from surestat._core.types import Integers
from surestat.operators._design.operator import MAX_UNKNOWNS
from surestat.operators._design.stencils import Convolution
from surestat.operators._model.regression import Regression
from surestat.operators._model.survey import Survey

_FIRST_AUTO_LAGS = 32
_GROWTH = 3
# A kernel has died out if it is zero beyond this share of its lags, and is cut short if it is not
# zero even beyond the second.
_FINISHED, _CUT_SHORT = 0.6, 0.85
# The lags that are kept, as a multiple of those at which the kernel is clearly not zero. What lies
# between is too small to see lag by lag, but adds to the total.
_MARGIN = 2
# In standard errors: for the kernel at one lag, and for its sum over all later lags.
_CLEAR_VALUE, _CLEAR_SUM = 3.5, 2.5
# A remainder below this share of the kernel's absolute sum is of no account, however clear.
_NEGLIGIBLE = 1e-4
# A kernel that stops dead is blurred a little past its end, which is no tail.
_BEYOND = 1.125
# Noise whose memory is this share of the lags could have absorbed a tail.
_SLOW_NOISE = 0.15
# Under correlated noise, a record must be three times as long as the response that it shows.
_LONGEST_SHARE = 1 / 3
# A total that an extension multiplies by this much has not settled.
_STILL_GROWING = 1.5
# The extension stops here, as each further doubling would take minutes.
_MOST_UNKNOWNS = 4096


def first_lags(asked: Sequence[range | None], survey: Survey) -> list[range]:
    """Return the lags of each input for the first fit."""
    return [own or range(max(min(_FIRST_AUTO_LAGS, survey.longest // 4), 1)) for own in asked]


def horizon(asked: Sequence[range | None], lags: range, survey: Survey) -> int:
    """Return over how many lags to look for a response that the kernel lacks."""
    wide = min(survey.longest, _MOST_UNKNOWNS) if None in asked else 0
    return max(4 * len(lags), 256, wide)


def follow_tail(
    first: Regression,
    asked: Sequence[range | None],
    may_grow: Sequence[bool],
    survey: Survey,
    refit: Callable[[list[range]], Regression],
) -> tuple[Regression, list[int]]:
    """Return the fit on lags that span the kernel, and the inputs for which none could."""
    if not any(may_grow):
        return first, []
    fit, shorter, needed = first, None, np.zeros(len(asked), int)
    while True:
        counts, ends = _counts(fit), _ends(fit)
        calls = {
            i: _wanted(fit, i, ends[i], given=shorter is None and asked[i] is not None)
            for i in compress(range(len(asked)), may_grow)
            # An input asks again only if the last extension found some more of its kernel.
            if shorter is None or ends[i] > len(shorter.input_lags[i])
        }
        # Correlated noise hides a low, long tail from every test but that of the total.
        if shorter is not None and fit.noise.coefficients and _is_convolution(fit):
            for i in _changed_gains(shorter, fit):
                affordable = _GROWTH * counts.sum() <= _MOST_UNKNOWNS
                calls[i] = max(calls.get(i) or 0, affordable * _GROWTH * counts[i])
                needed[i] = counts[i]
        wanted = {i: count for i, count in calls.items() if count}
        if not wanted:
            break
        # The inputs grow together. That costs no more, and a seasonal input whose tail is left out
        # would hand its effect to the calendar terms.
        size = min(max(wanted.values()), _most_lags(first, survey))
        grown = np.where(may_grow, counts.clip(size), counts)
        if (grown == counts).all():
            break
        try:
            fit, shorter = refit(_resized(fit.input_lags, grown)), fit
        except NoEstimateError:  # The gaps leave too few rows for the longer stencil.
            break

    seen = np.array([_seen_end(first, i) is not None for i in range(len(asked))])
    given = np.array([len(own or ()) for own in asked])
    # An extension that was only a trial must find something beyond the lags that were given.
    found = (ends > given * _BEYOND) | (seen & (ends > 0)) | (needed > 0)
    unsettled = (ends > _CUT_SHORT * counts) | (needed == counts)
    # Beside slow noise, a response nearly as long as the record may be only a trend in disguise.
    dubious = (ends > _LONGEST_SHARE * survey.longest) & bool(shorter and fit.noise.coefficients)
    # With any noise, the rows must outnumber the lags of a response that they are to show ending.
    dubious |= (2 * ends > survey.points) & bool(shorter and survey.boundary == "valid")
    cut_short = [
        i for i in range(len(asked)) if found[i] and (dubious[i] or (i in wanted and unsettled[i]))
    ]
    enough = np.max([_MARGIN * ends + 2, needed, given], axis=0)
    kept = np.where(found, enough.clip(max=counts), _counts(first))
    # An input too weak to show its end, as under correlated noise, gets the lags of the others.
    alike = (given == 0) | (found.any() and bool(fit.noise.coefficients))
    longest = kept[(found | (given == 0)) & alike].max(initial=0)
    kept[alike] = np.clip(longest, np.minimum(kept, counts), counts)[alike]
    if (kept == _counts(first)).all():
        return first, cut_short
    if (kept < _CUT_SHORT * counts).any():
        fit = refit(_resized(fit.input_lags, kept))
    return fit, cut_short


def _changed_gains(shorter: Regression, fit: Regression) -> list[int]:
    """Return the inputs whose total effect the last extension changed."""
    inputs = len(fit.input_lags)
    before, after = (own.estimate.kernel.reshape(inputs, -1).sum(axis=1) for own in (shorter, fit))
    variances = np.diag(fit.estimate.covariance(np.repeat(np.eye(inputs), len(fit.lags), axis=1)))
    changed = (after - before) ** 2 > _CLEAR_SUM**2 * variances
    if 2 * fit.noise._memory > len(fit.lags):
        # Such noise blurs the total too much for that test, even where it grows with the lags.
        earlier = shorter.estimate.covariance(np.repeat(np.eye(inputs), len(shorter.lags), axis=1))
        clear = before**2 > _CLEAR_VALUE**2 * np.diag(earlier)
        changed |= clear & (after * before > _STILL_GROWING * before**2)
    return np.flatnonzero(changed).tolist()


def _wanted(fit: Regression, index: int, end: int, given: bool) -> int | None:
    """Return how many lags an input calls for, if more than it has. The user's lags are `given`."""
    count = len(fit.input_lags[index])
    unfinished = end > _FINISHED * count
    if not _is_convolution(fit):
        # These have no cross-correlation to check, so any sign of a tail is worth a trial.
        suspect = unfinished and (not given or end == count or bool(fit.noise.coefficients))
        return 2 * count if suspect else None
    if (seen := _seen_end(fit, index)) is not None:
        return max(_GROWTH * count, _MARGIN * seen)
    # A kernel may well stop at the user's last lag. But slow noise hides a tail from the check.
    slow = fit.noise._memory > _SLOW_NOISE * count
    if not unfinished or (given and not slow):
        return None
    return _GROWTH * count if end > _CUT_SHORT * count else _MARGIN * end + 2


def _seen_end(fit: Regression, index: int) -> int | None:
    """Return how many of an input's lags the cross-correlation calls for, if it calls for more."""
    if fit.residuals is None or fit.residuals.cross is None:
        return None
    own = fit.positions(index)
    end = fit.residuals.cross.tail_end(index, own)
    return None if end is None else end - own.start


def _counts(fit: Regression) -> Integers:
    return np.array([len(own) for own in fit.input_lags])


def _ends(fit: Regression) -> Integers:
    """Return for each input the number of lags beyond which its kernel is not clearly nonzero."""
    shape, ends = (len(fit.input_lags), len(fit.lags)), []
    root, independent = fit.estimate.covariance_parts()
    parts = (fit.estimate.kernel, fit.estimate.stderr, independent)
    for index, factor in enumerate(root.reshape(*shape, -1)):
        # From the last lag backwards, so that a cumulative sum is that of all later lags.
        own = fit.positions(index)
        kernel, stderr, rest = (part.reshape(shape)[index, own][::-1] for part in parts)
        spread = np.sqrt((factor[own][::-1].cumsum(axis=0) ** 2).sum(axis=1) + rest.cumsum())
        clear = (np.abs(kernel) > _CLEAR_VALUE * stderr) | (
            np.abs(kernel.cumsum()) > _CLEAR_SUM * spread
        )
        clear &= np.abs(kernel).cumsum() > _NEGLIGIBLE * np.abs(kernel).sum()
        ends.append(len(kernel) - int(clear.argmax()) if clear.any() else 0)
    return np.array(ends)


def _most_lags(fit: Regression, survey: Survey) -> int:
    """Return the most lags that the records, and a reasonable time, allow each input."""
    inputs, operator = len(fit.input_lags), fit.passes.operator
    by_cost = min(max(_MOST_UNKNOWNS // inputs, 2 * len(fit.lags)), MAX_UNKNOWNS // inputs)
    if _is_convolution(fit):
        by_length = 3 * survey.longest // 4
    else:
        # These read both sides, and every row needs the whole stencil.
        by_length = survey.longest // (3 if operator.boundary == "valid" else 2) - 1
    # The inputs share one window, which starts at the earliest lag of any.
    return min(by_cost, by_length) - max(fit.positions(i).start for i in range(inputs))


def _resized(input_lags: Sequence[range], counts: Integers) -> list[range]:
    return [
        range(own.start, own.start + count) for own, count in zip(input_lags, counts, strict=True)
    ]


def _is_convolution(fit: Regression) -> bool:
    return isinstance(fit.passes.operator, Convolution)
