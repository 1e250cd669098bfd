"""The bound that an analysis gives: the most cautious among the models that could be true.

If the true model is among them, the bound covers at least as often as that model's own. They are
each family that the data do not reject, by maximum likelihood and by the robust estimator, over
every plausible spread of the lots, and with every plausible share of duds up to an allowance.

Allowing any share of duds would make every bound on B1 zero, since no ordinary test can rule out
1% of them. Allowing them only once they are significant leaves the bound too bold whenever they
just fail to be. So a share of up to a quarter of the one asked about is always allowed, half of it
if the data hint at duds, and any share once they show them.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from surestat._core.errors import NoEstimateError
from surestat.lifetest._inference.bounds import Inversion
from surestat.lifetest._inference.nuisance import Profile, deviance, deviance_after_zero
from surestat.lifetest._inference.settings import BoundSettings
from surestat.lifetest._inference.targets import Target
from surestat.lifetest._model.fitted import FitAtInfinity, FittedModel
from surestat.lifetest._selection.analysis import REJECTS_FAMILY, Analysis
from surestat.lifetest._selection.family_fit import FamilyFit

# A fit, and the critical value at which its bound counts.
Candidate = tuple[FittedModel, float]


class Bound(NamedTuple):
    """A bound on the quantity itself, the model that set it, and any remark on it."""

    answer: float
    source: FittedModel
    remark: str = ""


@np.errstate(all="ignore")
def cautious_bound(analysis: Analysis, target: Target, sign: int, settings: BoundSettings) -> Bound:
    """Return the lower (`sign` -1) or the upper (+1) bound."""
    reported = analysis.fitted
    if isinstance(reported, FitAtInfinity):
        model = reported.least_plausible(settings.tail) if sign < 0 else reported
        return Bound(target.answer(target.psi(model.natural)[0, 0]), reported)

    critical = settings.critical
    if critical <= 0:
        return _widest([(reported, critical)], target, sign, settings)
    if analysis.cells.lot is not None:
        critical = _critical_for_lots(settings.tail, analysis.cells.lot_df)
    families = analysis.retained if target.comparable else (analysis.best,)
    candidates = [c for family in families for c in _candidates(analysis, family, critical)]
    bound, share = None, target.share_failed(math.nan)
    if math.isnan(share) and analysis.dud_allowance:
        # The share that a reliability is about is known only from its bound. That of maximum
        # likelihood is taken, so that a robust fit can only widen the answer.
        first = [candidate for candidate in candidates if not candidate[0].gamma] or candidates
        bound = _widest(first, target, sign, settings)
        candidates = [candidate for candidate in candidates if candidate not in first]
        share = target.share_failed(bound.answer)
    if (allowance := analysis.dud_allowance * share) > 0:
        candidates += [c for family in families for c in _with_duds(family, allowance, critical)]
    return _widest(candidates, target, sign, settings, bound)


def _widest(
    candidates: list[Candidate],
    target: Target,
    sign: int,
    settings: BoundSettings,
    bound: Bound | None = None,
) -> Bound:
    """Return the most cautious of the candidates' bounds, and of any `bound` so far."""

    def boldness(pair: tuple[Inversion, float]) -> float:
        inversion, critical = pair
        wald = inversion.psi + sign * critical * inversion.stderr
        return -sign * inversion.target.answer(wald)

    inversions = [
        (Inversion(fitted, target, settings), critical) for fitted, critical in candidates
    ]
    if len(inversions) > 1:
        # With the most cautious Wald bound first, most of the others need only one test.
        inversions.sort(key=boldness)
    for inversion, critical in inversions:
        if bound and bound.answer == target.range[sign > 0]:
            break
        if bound and inversion.rejects(bound.answer, sign, critical):
            continue
        psi, remark = inversion.limit(sign, critical)
        answer = inversion.target.answer(psi)
        if bound is None or sign * answer > sign * bound.answer:
            bound = Bound(answer, inversion.fit, remark)
    assert bound is not None
    return bound


def _candidates(analysis: Analysis, family: FamilyFit, critical: float) -> Iterator[Candidate]:
    """Yield a family's plausible fits, but for those of the allowance for duds."""
    if _plain_is_plausible(analysis, family):
        if family.lot_profile:
            yield from family.lot_profile.plausible(critical)
        yield from ((fitted, critical) for fitted in _estimators(analysis, family))
    if analysis.duds_shown:
        for profile in analysis.profiles(family, with_duds=True):
            yield from profile.plausible(critical)
    if analysis.reports_duds and family is analysis.best and analysis.fitted.gamma:
        yield analysis.fitted, critical


def _with_duds(family: FamilyFit, allowance: float, critical: float) -> list[Candidate]:
    """Return a family's plausible fits with a share of duds up to the `allowance`."""
    try:
        upper = min(allowance, family.most_duds)
        profile = Profile(family.plain, "duds", upper, deviance_after_zero, closed=True)
    except NoEstimateError:
        return []
    return [(fitted, left) for fitted, left in profile.plausible(critical) if fitted.model.duds]


def _plain_is_plausible(analysis: Analysis, family: FamilyFit) -> bool:
    if not analysis.reports_duds:
        return True
    return deviance(family.plain) <= min(analysis.deviances.values()) + REJECTS_FAMILY


def _estimators(analysis: Analysis, family: FamilyFit) -> Iterator[FittedModel]:
    """Yield the fits that stand for a family without lots or estimated duds."""
    gamma = analysis.specification.gamma
    if analysis.cells.lot is not None:
        return
    if not analysis.cells.binomial or gamma == "auto":
        yield family.pooled
    if analysis.cells.binomial:
        try:
            robust = family.at_gamma(gamma).fitted
        except NoEstimateError:
            robust = family.pooled
        if robust.gamma or gamma != "auto":
            yield robust


def _critical_for_lots(tail: float, df: int) -> float:
    """Return the critical root that gives Student's bound on the mean of a few large lots."""
    from scipy.special import stdtrit

    return math.sqrt(df * math.log1p(stdtrit(df, tail) ** 2 / df))
