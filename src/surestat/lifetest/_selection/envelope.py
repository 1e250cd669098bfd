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
from contextlib import suppress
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

    search, critical = _Search(target, sign, settings), settings.critical
    if critical <= 0:
        search.include(reported, critical)
        return search.bound
    if analysis.cells.lot is not None:
        critical = _critical_for_lots(settings.tail, analysis.cells.lot_df)
    families = analysis.retained if target.comparable else (analysis.best,)
    for family in families:
        if _plain_is_plausible(analysis, family):
            if family.lot_profile:
                search.include_profile(family.lot_profile, critical)
            for fitted in _estimators(analysis, family):
                search.include(fitted, critical)
        if analysis.duds_shown:
            for profile in analysis.profiles(family, with_duds=True):
                search.include_profile(profile, critical)
    if analysis.reports_duds and reported.gamma:
        search.include(reported, critical)
    if analysis.dud_allowance:
        allowance = analysis.dud_allowance * target.share_failed(search.bound.answer)
        for family in families if allowance > 0 and not search.finished else ():
            with suppress(NoEstimateError):
                profile = Profile(family.plain, "duds", allowance, deviance_after_zero, closed=True)
                search.include_profile(profile, critical, only_duds=True)
    return search.bound


class _Search:
    """The most cautious bound so far."""

    def __init__(self, target: Target, sign: int, settings: BoundSettings) -> None:
        self.target, self.sign, self.settings = target, sign, settings
        self._bound: Bound | None = None

    @property
    def bound(self) -> Bound:
        assert self._bound is not None
        return self._bound

    @property
    def finished(self) -> bool:
        """Whether the bound has reached the end of the quantity's range."""
        return self._bound is not None and self._bound.answer == self.target.range[self.sign > 0]

    def include(self, fitted: FittedModel, critical: float) -> None:
        """Widen the bound to hold one model's."""
        self._widen(Inversion(fitted, self.target, self.settings), critical)

    def include_profile(
        self, profile: Profile, critical: float, *, only_duds: bool = False
    ) -> None:
        """Widen the bound to hold a profile's."""
        candidates = [
            (Inversion(fitted, self.target, self.settings), left)
            for fitted, left in profile.plausible(critical)
            if fitted.model.duds or not only_duds
        ]

        def boldness(candidate: tuple[Inversion, float]) -> float:
            inversion, left = candidate
            wald = inversion.psi + self.sign * left * inversion.stderr
            return -self.sign * inversion.target.answer(wald)

        # With the most cautious Wald bound first, most of the others need only one test.
        for candidate in sorted(candidates, key=boldness) if len(candidates) > 1 else candidates:
            self._widen(*candidate)

    def _widen(self, inversion: Inversion, critical: float) -> None:
        sign, current = self.sign, self._bound
        if current and (self.finished or inversion.rejects(current.answer, sign, critical)):
            return
        psi, remark = inversion.limit(sign, critical)
        answer = inversion.target.answer(psi)
        if current is None or sign * answer > sign * current.answer:
            self._bound = Bound(answer, inversion.fit, remark)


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
