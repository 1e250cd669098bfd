"""Learn the kernel of an operator from records of its input and output.

The model is f = R_phi[u] + noise, where R is linear in the kernel phi. An `Operator` reduces the
records to sums that add up, an estimator turns the sums into a kernel, and the `KernelFit` gives
its bands, its predictions and what the data can identify.
"""

from surestat.operators import theory
from surestat.operators._design.aggregation import Aggregation
from surestat.operators._design.images import RadialConvolution
from surestat.operators._design.operator import Operator
from surestat.operators._design.stencils import Convolution, Nonlocal
from surestat.operators._design.sums import Equations
from surestat.operators._estimators.spectrum import Spectrum
from surestat.operators._estimators.tamed import TamedLeastSquares, tamed_least_squares
from surestat.operators._input.snapshot_table import Snapshots, snapshots_from_table
from surestat.operators._input.times import is_time_name
from surestat.operators._learn import learn_kernel, normal_equations, normal_spectrum
from surestat.operators._learn_dynamics import learn_dynamics
from surestat.operators._learn_many import learn_kernels
from surestat.operators._learn_table import learn_kernel_from_table, learn_kernels_from_table
from surestat.operators._noise.autoregression import Noise
from surestat.operators._report.collection import KernelFits
from surestat.operators._report.diagnostics import HoldOut
from surestat.operators._report.dynamics import DynamicsFit
from surestat.operators._report.identifiability import Identifiability
from surestat.operators._report.responses import Curve, FrequencyResponse, Interval
from surestat.operators._report.result import KernelFit

__all__ = [
    "Aggregation",
    "Convolution",
    "Curve",
    "DynamicsFit",
    "Equations",
    "FrequencyResponse",
    "HoldOut",
    "Identifiability",
    "Interval",
    "KernelFit",
    "KernelFits",
    "Noise",
    "Nonlocal",
    "Operator",
    "RadialConvolution",
    "Snapshots",
    "Spectrum",
    "TamedLeastSquares",
    "is_time_name",
    "learn_dynamics",
    "learn_kernel",
    "learn_kernel_from_table",
    "learn_kernels",
    "learn_kernels_from_table",
    "normal_equations",
    "normal_spectrum",
    "snapshots_from_table",
    "tamed_least_squares",
    "theory",
]
