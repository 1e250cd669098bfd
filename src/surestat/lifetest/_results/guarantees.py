"""What the results of an analysis promise, and when that promise is withdrawn."""

import math

from surestat._core.checks import listing
from surestat._core.reporting.guarantee import Guarantee
from surestat.lifetest._inference.misfit import REJECTION_LEVEL
from surestat.lifetest._input.stress import ACTIVATION_ENERGY, LAWS
from surestat.lifetest._report.wording import either
from surestat.lifetest._selection.analysis import Analysis

# The normal quantile of the rejection level.
_PLAINLY_NEGATIVE = -3.09


def objections(analysis: Analysis) -> tuple[list[str], bool]:
    """Return clauses that say how the data contradict the model, and whether they do so plainly."""
    fitted, clauses, plain = analysis.fitted, [], False
    model = fitted.model
    for stress in analysis.cells.stresses:
        thermal = LAWS[stress.law].parameter == ACTIVATION_ENERGY or stress.law == "reciprocal"
        if not thermal or stress.slope is not None:
            continue
        i = model.names.index(f"scale:{stress.name}")
        if (slope := fitted.natural[i, 0]) < 0:
            plain |= slope < _PLAINLY_NEGATIVE * math.sqrt(fitted.covariance[i, i])
            clauses.append(
                f"the activation energy is negative, so that life rises with {stress.name} (check "
                "that column and its unit)"
            )
    if analysis.nothing_fits:
        titles = [family.model.family.title for family in analysis.families]
        subject = f"the {titles[0]} model does not fit" if len(titles) == 1 else "no family fits"
        clauses.append(f"{subject} these data (lack of fit at the {REJECTION_LEVEL:.1%} level)")
    return clauses, bool(plain) or analysis.nothing_fits


def objection(analysis: Analysis) -> str:
    """Return the objections as one clause, or nothing if there are none."""
    clauses, plain = objections(analysis)
    return " and ".join(clauses) + (", so nothing is guaranteed" if plain else "")


def promise(
    analysis: Analysis, claim: str, *, bound: bool = False, share: bool = False
) -> Guarantee:
    """Return the guarantee that `claim` holds, with the premises of this analysis.

    A `bound` draws on every retained family. One on a `share` of failures allows for some duds.
    """
    clauses, plain = objections(analysis)
    if plain:
        return Guarantee("none", f"Nothing is guaranteed, because {' and '.join(clauses)}.")
    model, cells = analysis.fitted.model, analysis.cells
    families = analysis.families if bound else (analysis.best,)
    shape = f"the shape {model.shape:g}" if model.fixed_shape else f"a {model.shape} shape"
    premises = [
        "the devices are independent"
        if cells.lot is None
        else "the lots are a random sample with normal log scales, the devices of a lot are "
        "independent",
        f"life is {either(family.model.family.title for family in families)} with {shape}"
        + (" out to the age asked about" if bound else ""),
    ]
    if not cells.one_shot:
        premises.append("no unit was taken out of the test because it was about to fail")
    if cells.stresses:
        known = listing(s.name for s in cells.stresses if s.slope is not None)
        premises.append(
            "the stress law holds"
            + (" out to the stress asked about" if bound else "")
            + ("" if known == "none" else f" with the given effect of {known}")
        )
    if share and analysis.dud_allowance:
        part = {0.25: "a quarter", 0.5: "half"}[analysis.dud_allowance]
        premises.append(
            f"duds (devices dead from the start) make up at most {part} of the share of "
            "failures asked about"
        )
    conditions = f"if {', '.join(premises[:-1])}, and {premises[-1]}."
    if analysis.no_failures:
        return Guarantee("finite-sample", f"{claim} at any number of devices, {conditions}")
    limit = "failures" if cells.lot is None else "lots"
    statement = f"{claim} in the limit of many {limit}, {conditions}"
    if analysis.specification.gamma != "tuned" or not cells.binomial:
        return Guarantee("asymptotic", statement)
    caveat = "Gamma was tuned on these data, which no theorem covers. For a fixed gamma:"
    return Guarantee("none", f"{caveat} {statement}")


def under_the_model(claim: str) -> Guarantee:
    """Return the guarantee of a check that compares the cells with the model."""
    return Guarantee(
        "asymptotic",
        f"{claim} in the limit of many devices, if they are independent and the model is right.",
    )
