"""What the results of an analysis promise."""

from surestat._core.reporting.guarantee import Guarantee
from surestat.lifetest._inference.analysis import Analysis


def promise(analysis: Analysis, claim: str, *, extrapolates: bool = False) -> Guarantee:
    """Return the guarantee that `claim` holds, with the premises of this analysis."""
    model = analysis.fitted.model
    shape = f"the shape {model.shape:g}" if model.fixed_shape else f"a {model.shape} shape"
    reach = " and out to the time and stress asked about" if extrapolates else ""
    statement = (
        f"{claim} in the limit of many devices, if they are independent and the "
        f"{model.family.title} model with {shape} is right in every cell{reach}."
    )
    if analysis.specification.gamma != "tuned":
        return Guarantee("asymptotic", statement)
    caveat = "Gamma was tuned on these data, which no theorem covers. For a fixed gamma:"
    return Guarantee("none", f"{caveat} {statement}")


def in_well_filled_cells(claim: str) -> Guarantee:
    """Return the guarantee of a check that compares each cell with the model."""
    return Guarantee(
        "asymptotic",
        f"{claim} in the limit of many devices a cell, if they are independent and the model is "
        "right.",
    )
