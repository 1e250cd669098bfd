"""How long do these devices last? Accelerated life tests, from plan to bound.

`fit` reads one-shot counts, repeated readouts, failure times and intervals. For one-shot devices it
uses the weighted minimum density power divergence of Gonzalez, Jaenada and Pardo
(arXiv 2502.20467). `plan`, `assume` and `demonstrate` serve before the test.
"""

from surestat.lifetest._assume import assume
from surestat.lifetest._demonstrate import demonstrate
from surestat.lifetest._fit import fit
from surestat.lifetest._plan import plan
from surestat.lifetest._results.assessment.result import Assessment
from surestat.lifetest._results.demonstration import Demonstration
from surestat.lifetest._results.estimate import Estimate, Estimates
from surestat.lifetest._results.fit import Fit
from surestat.lifetest._results.plan import Plan
from surestat.lifetest._results.scenario import Scenario
from surestat.lifetest._results.tests import BadCellTest, HypothesisTest, LackOfFit

__all__ = [
    "Assessment",
    "BadCellTest",
    "Demonstration",
    "Estimate",
    "Estimates",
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
