"""Zhang, Wang and Lu, "Minimax rates for learning kernels in operators"."""

from surestat.studies import Lab, Study
from surestat.studies.operators._examples import three_operators
from surestat.studies.operators._sequence import noise_laws, rates, taming


def run(lab: Lab) -> Study:
    """Run the four experiments."""
    experiments = [rates(lab), taming(lab), noise_laws(lab), three_operators(lab)]
    remarks = [
        "The paper's own experiments, its taming threshold and the constants in its dimension were "
        "not available. The settings here are ours, and the threshold is 1/4."
    ]
    return Study("operators", "Minimax rates for kernels in operators", lab, experiments, remarks)
