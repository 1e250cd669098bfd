"""What is promised for each method, with the noise model that it used."""

from surestat._core.reporting.guarantee import Guarantee
from surestat.operators._noise.autoregression import Noise

_TUNED = {
    "tlse": "The minimax theorem covers neither estimated eigenpairs nor a chosen dimension.",
    "cutoff": "No error rate is claimed for a cut-off that is chosen from the data.",
    "dartr": "No error rate is claimed for DARTR with a penalty that is chosen from the data.",
    "ridge": "No error rate is claimed for ridge with a penalty that is chosen from the data.",
}


def guarantee(method: str, noise: Noise, *, proven: bool, doubt: str) -> Guarantee:
    """Return the promise. `proven` marks the paper's own setting, and `doubt` a failed check."""
    model = (
        f"that f is the operator applied to u plus {noise} noise of constant variance, and that "
        "the lags span the kernel. Noise in u is outside the model."
    )
    if doubt:
        return Guarantee("none", f"{doubt} The bands may be too narrow: they assume {model}")
    if method == "evidence":
        return Guarantee(
            "credible",
            "The band holds about its level on average over a prior of smooth kernels with a few "
            "breaks, not at every lag of every kernel. The resolved band is an approximate "
            f"confidence band for the kernel as these inputs blur it. Both assume {model}",
        )
    bands = f"The bands ignore the bias of the estimate, and assume {model}"
    if proven:
        return Guarantee(
            "asymptotic",
            "If the records are independent, the eigenpairs are the true ones and the dimension "
            "grows as in theory.dimension, the error in L2(rho) falls at the minimax rate, under "
            f"the paper's moment conditions. {bands}",
        )
    return Guarantee("none", f"{_TUNED[method]} {bands}")
