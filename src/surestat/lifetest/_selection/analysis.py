"""An analysis: the cells, the options that were asked for, and the models that they lead to.

One model is reported: the family that fits best, with duds if it is rejected without them. The
bounds also draw on every other model that the data do not reject.
"""

import math
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Literal

from surestat._core.checks import check_probability
from surestat._core.errors import InputError, NoEstimateError
from surestat._core.execution.threads import serial_blas
from surestat._core.types import Floats
from surestat.lifetest._inference import misfit
from surestat.lifetest._inference.nuisance import Profile, deviance
from surestat.lifetest._input.cells import Cells
from surestat.lifetest._likelihood.base import BLOCK
from surestat.lifetest._model.fitted import FittedModel
from surestat.lifetest._model.model import Model, Shape, check_shape
from surestat.lifetest._selection.family_fit import FamilyFit
from surestat.lifetest._selection.gamma import Choice, Gamma

Duds = Literal["auto", "estimate"] | float

# The exponential is a Weibull. The Weibull comes first because it most often sets the bound, and
# each later family then needs only one test.
AUTO_FAMILIES = ("weibull", "loglogistic", "lognormal")
# Deviances: the chi-square quantiles with one degree of freedom for 0.001 and for 0.05. A share of
# duds cannot be negative, so the second is a test at 0.025.
REJECTS_FAMILY = 10.83
_SHOWS_DUDS = 3.84
# One standard error above none.
_HINTS_AT_DUDS = 1.0


@dataclass(frozen=True, eq=False)
class Specification:
    """The checked options of `fit`. `use` holds one value for each stress."""

    family: str
    shape: Shape
    gamma: Gamma
    duds: Duds
    use: Floats | None
    workers: int | None


def check_duds(duds: Any) -> Duds:
    """Return a rule's name, or a known share."""
    if isinstance(duds, str):
        if duds not in ("auto", "estimate"):
            raise InputError(f"duds is {duds!r}; give 'auto', 'estimate' or a share such as 0.")
        return "auto" if duds == "auto" else "estimate"
    if duds is True:
        return "estimate"
    return 0.0 if duds == 0 else check_probability("duds", duds)


def check_model(family: str, shape: Any) -> tuple[str, Shape]:
    """Return the family and shape that the options amount to. A known shape is a Weibull's."""
    if family != "auto":
        return family, check_shape(family, shape)
    shape = check_shape("weibull", shape)
    return "auto" if isinstance(shape, str) else "weibull", shape


@dataclass(frozen=True, eq=False)
class Analysis:
    """The `families` that have an estimate, fitted under a specification.

    An analysis that shows one family's part in a `whole` takes over what that found in the data.
    """

    specification: Specification
    families: tuple[FamilyFit, ...]
    whole: "Analysis | None" = None

    @property
    def cells(self) -> Cells:
        """The data."""
        return self.families[0].model.cells

    @property
    def no_failures(self) -> bool:
        """Whether there are only survivors, which bound life but give no estimate."""
        return len(self.families[0].model.names) == 1 and not self.cells.failures

    @cached_property
    def considers_duds(self) -> bool:
        """Whether the bounds allow for duds. A named family and gamma are the published model."""
        options, cells = self.specification, self.cells
        if options.duds != "auto" or cells.at_time_zero[0]:
            return isinstance(options.duds, str) and not self.no_failures
        by_default = options.family == "auto" or options.gamma == "auto"
        return by_default and cells.possible_duds > 0 and not self.no_failures

    @cached_property
    def evidence_of_duds(self) -> float:
        """How much duds lower the least deviance; infinite if they are known to be there."""
        if not self.considers_duds:
            return 0.0
        if self.specification.duds == "estimate" or self.cells.at_time_zero[0]:
            return math.inf
        if self.whole:
            return self.whole.evidence_of_duds
        evidence = _evidence_of_duds(self.families)
        named = self.families[0]
        if evidence > _HINTS_AT_DUDS and len(self.families) == 1 and not named.model.fixed_shape:
            # A heavier lower tail than the named family's is not yet evidence of duds.
            rivals = (named.model.varied(family=name) for name in AUTO_FAMILIES)
            with suppress(NoEstimateError):
                fits = tuple(_fit_family(model, self.specification) for model in rivals)
                evidence = min(evidence, _evidence_of_duds(fits))
        return evidence

    @property
    def duds_shown(self) -> bool:
        """Whether the bounds allow any share of duds, because the data or the user say so."""
        return self.evidence_of_duds > _SHOWS_DUDS

    @property
    def dud_allowance(self) -> float:
        """The part of the share of failures asked about that may be duds, if none are shown."""
        if self.duds_shown or not self.considers_duds:
            return 0.0
        return 0.5 if self.evidence_of_duds > _HINTS_AT_DUDS else 0.25

    @property
    def reports_duds(self) -> bool:
        """Whether the reported model estimates duds, since the one without them is rejected.

        A named family is not tested for that until a bound is asked for, so that its fit is quick.
        """
        options = self.specification
        eager = options.family == "auto" or options.duds == "estimate" or self.cells.at_time_zero[0]
        return bool(eager) and self.evidence_of_duds > REJECTS_FAMILY

    @cached_property
    def deviances(self) -> dict[str, float]:
        """Each family's least deviance, with duds if the data show them."""
        return {
            f.name: deviance(f.with_duds if self.duds_shown else f.plain) for f in self.families
        }

    @cached_property
    def best(self) -> FamilyFit:
        """The family that fits best. Of equals, as in a saturated model, it is the first."""
        if len(self.families) == 1:
            return self.families[0]
        fits = [deviance(f.with_duds if self.reports_duds else f.plain) for f in self.families]
        return next(f for f, fit in zip(self.families, fits, strict=True) if fit < min(fits) + 1e-6)

    @cached_property
    def retained(self) -> tuple[FamilyFit, ...]:
        """The families that the data do not reject, or all of them if none fits."""
        if len(self.families) == 1 or self.nothing_fits:
            return self.families
        return self._near_best

    @cached_property
    def nothing_fits(self) -> bool:
        """Whether the data reject even the best of the families."""
        if self.no_failures:
            return False
        with suppress(NoEstimateError):
            if whole := self.whole:
                excess = min(self.deviances.values()) - min(whole.deviances.values())
                if excess >= 0 or not whole.nothing_fits:
                    return whole.nothing_fits or excess > REJECTS_FAMILY
            fits = (f.with_duds if self.duds_shown else f.plain for f in self._near_best)
            return all(map(misfit.is_rejected, fits))
        return False

    @cached_property
    def choice(self) -> Choice:
        """The reported model, and the reason for its gamma."""
        family, gamma, cells = self.best, self.specification.gamma, self.cells
        if self.no_failures:
            return Choice(family.pooled, "there are no failures")
        if cells.binomial and not self.reports_duds:
            return family.at_gamma(gamma)
        fitted, reason = self.likelihood_fit, "as requested"
        if gamma and not cells.binomial:
            kind = "exact times or irregular intervals" if cells.lot is None else "lots"
            reason = f"maximum likelihood, since there is no robust estimator for {kind}"
        elif isinstance(gamma, str):
            reason = "maximum likelihood, since the model itself allows for duds"
        elif gamma:
            fitted = family.robust_with_duds(gamma)
        for profile in self.profiles(family, with_duds=self.reports_duds):
            fitted = profile.with_uncertainty(fitted)
        return Choice(fitted, reason)

    @property
    def fitted(self) -> FittedModel:
        """The reported model."""
        return self.choice.fitted

    @property
    def likelihood_fit(self) -> FittedModel:
        """The reported model at gamma 0, for the checks of fit."""
        if self.no_failures:
            self.best.pooled.require_information()
        return self.best.with_duds if self.reports_duds else self.best.plain

    def profiles(self, family: FamilyFit, *, with_duds: bool) -> list[Profile]:
        """Return the profiles over what a family's fit estimates beside its coefficients."""
        if not with_duds:
            return [family.lot_profile] if family.lot_profile else []
        return list(filter(None, [family.dud_profile, family.lot_profile_with_duds]))

    def changed(self, cells: Cells | None = None, **options: Any) -> "Analysis":
        """Return the analysis of other cells, or under other options."""
        specification = replace(self.specification, **options)
        if cells is not None or options.keys() != {"gamma"}:
            return analyse(cells or self.cells, specification)
        return _completed(Analysis(specification, self.families))

    def in_family(self, name: str, **options: Any) -> "Analysis":
        """Return the part of this analysis that one family plays, or would play."""
        family = next((family for family in self.families if family.name == name), None)
        if family is None:
            # A known shape belongs to its own family; the others estimate theirs.
            varies = self.specification.shape == "varying" and name != "exponential"
            shape = check_shape(name, "varying" if varies else "constant")
            model = Model(self.cells, name, shape, self.specification.workers)
            family = _fit_family(model, self.specification)
        return _completed(Analysis(replace(self.specification, **options), (family,), self))

    @cached_property
    def _near_best(self) -> tuple[FamilyFit, ...]:
        if len(self.families) == 1:
            return self.families
        limit = min(self.deviances.values()) + REJECTS_FAMILY
        return tuple(f for f in self.families if self.deviances[f.name] <= limit)


def analyse(cells: Cells, specification: Specification) -> Analysis:
    """Fit the specified models, or raise `NoEstimateError`."""
    if cells.at_time_zero[0] and specification.duds == 0:
        raise InputError(
            f"{cells.at_time_zero[0]:,.0f} devices had failed at time 0, which only duds can do. "
            "Leave duds at 'auto', or give their share."
        )
    if cells.lots is not None and cells.lot_df < 1:
        raise NoEstimateError(
            f"The lots in {cells.lots.name!r} are too few to show how lots differ: it takes two, "
            "and one more for each stress that is the same throughout every lot. Test more lots, "
            "or leave out lot for bounds on these lots alone."
        )
    names = AUTO_FAMILIES if specification.family == "auto" else (specification.family,)
    model = Model(cells, names[0], specification.shape, specification.workers)
    families, errors = [], []
    with serial_blas(len(cells) > BLOCK):
        for name in names:
            model = model if name == model.family_name else model.varied(family=name)
            try:
                family = _fit_family(model, specification)
                if len(names) > 1:
                    _ = family.pooled  # Families are compared by their maximum likelihood.
                families.append(family)
            except NoEstimateError as error:
                errors.append(error)
        if not families:
            raise errors[0]
        return _completed(Analysis(specification, tuple(families)))


def _evidence_of_duds(families: tuple[FamilyFit, ...]) -> float:
    try:
        plain = min((family.plain for family in families), key=deviance)
    except NoEstimateError:
        return 0.0
    if not misfit.hints_at_duds(plain):
        return 0.0
    return deviance(plain) - min(family.dud_profile.least for family in families)


def _fit_family(model: Model, specification: Specification) -> FamilyFit:
    known = 0.0 if isinstance(specification.duds, str) else specification.duds
    return FamilyFit(model, known, specification.use)


def _completed(analysis: Analysis) -> Analysis:
    """Fit the reported model now, so that a refusal comes at once."""
    _ = analysis.choice
    return analysis
