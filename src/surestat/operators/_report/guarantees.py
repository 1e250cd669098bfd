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
        f"that the output is one fixed response to the inputs plus {noise} noise of constant "
        "variance, that the fitted lags span the kernel, that no unmeasured "
        "cause drives both, and that the output does not act back on the input within a step. "
        "Noise in u is outside the model."
    )
    if doubt:
        return Guarantee("none", f"{doubt} The bands and intervals may miss the truth.")
    if method == "evidence":
        return Guarantee(
            "credible",
            "The band and the intervals hold about their level on average over a prior of smooth "
            "kernels with a few breaks, not at every lag of every kernel. They assume "
            f"{model}",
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
