"""The experiments of Mukherjee and Sriperumbudur on the test with random features."""

from pathlib import Path

from surestat.studies import Lab, Study
from surestat.studies.twosample._alternatives import (
    cauchy_shift,
    handwritten_digits,
    mean_shift,
    scale_shift,
)
from surestat.studies.twosample._level import calibration_experiment, level_experiment
from surestat.studies.twosample._power import power_experiment

_REMARKS = (
    "The paper's numerical powers and times were not available, only its findings in words: about "
    "9 frequencies give nearly the exact test's power, in much less time. We read 'nearly' as "
    "within 0.1.",
    "The power experiments use the shared calibration, so that every test has the level 0.05. "
    "Times are processor times on one thread, and are the only figures that the seed does not fix.",
)


def run(lab: Lab, mnist: Path | None = None) -> Study:
    """Measure power and time against the features, and the level against the permutations."""
    families = [mean_shift(), scale_shift(), cauchy_shift(), handwritten_digits(mnist)]
    experiments = [power_experiment(lab, family) for family in families]
    experiments += [level_experiment(lab), calibration_experiment(lab)]
    return Study("twosample", "The spectral two-sample test", lab, experiments, _REMARKS)
