"""How long do one-shot devices last? Robust accelerated life tests, from plan to bound.

Each device is inspected once, and all that is learned is whether it had failed by then. `fit`
estimates life by the weighted minimum density power divergence of Gonzalez, Jaenada and Pardo
(arXiv 2502.20467). `plan`, `assume` and `demonstrate` serve before the test.
"""

from surestat.lifetest._assume import assume
from surestat.lifetest._demonstrate import demonstrate
from surestat.lifetest._fit import fit
from surestat.lifetest._plan import plan
from surestat.lifetest._results.assessment import Assessment
from surestat.lifetest._results.demonstration import Demonstration
from surestat.lifetest._results.estimate import Estimate
from surestat.lifetest._results.fit import Fit
from surestat.lifetest._results.plan import Plan
from surestat.lifetest._results.scenario import Scenario
from surestat.lifetest._results.tests import BadCellTest, HypothesisTest, LackOfFit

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
