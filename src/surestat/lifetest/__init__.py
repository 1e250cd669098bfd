"""How long do one-shot devices last? Robust accelerated life tests, from plan to bound.

Each device is inspected once, and all that is learned is whether it had failed by then. `fit`
estimates life by the weighted minimum density power divergence of Gonzalez, Jaenada and Pardo
(arXiv 2502.20467). `plan`, `assume` and `demonstrate` serve before the test.
"""

from surestat.lifetest._assessment import Assessment
from surestat.lifetest._demonstration import Demonstration, demonstrate
from surestat.lifetest._diagnostics import BadCellTest, LackOfFit
from surestat.lifetest._estimate import Estimate
from surestat.lifetest._fit import Fit, fit
from surestat.lifetest._hypotheses import HypothesisTest
from surestat.lifetest._plan import Plan
from surestat.lifetest._planning import plan
from surestat.lifetest._scenario import Scenario, assume

__all__ = [
    "Assessment",
    "BadCellTest",
    "Demonstration",
    "Estimate",
    "Fit",
    "HypothesisTest",
    "LackOfFit",
    "Plan",
    "Scenario",
    "assume",
    "demonstrate",
    "fit",
    "plan",
]
