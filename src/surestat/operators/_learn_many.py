"""The entry function for several outputs of the same inputs."""

from typing import Any

from surestat.operators._design.operator import Operator, check_operator
from surestat.operators._input.signals import to_outputs
from surestat.operators._learn_records import learn_from_outputs
from surestat.operators._model.options import Options
from surestat.operators._report.collection import KernelFits


def learn_kernels(
    u: Any,
    f: Any,
    operator: Operator,
    *,
    covariates: Any = None,
    hold_out: Any = None,
    **options: Any,
) -> KernelFits:
    """Learn a kernel for each of several outputs of the same inputs, such as EEG channels.

    Parameters
    ----------
    u
        The inputs, as for `learn_kernel`.
    f
        A dict of outputs, each in the form of an input, or a frame with a column for each.
    operator, covariates, hold_out, **options
        As for `learn_kernel`.

    Returns
    -------
    KernelFits
        A mapping from each output's name to its `KernelFit`.

    Notes
    -----
    Eight or more outputs of a `Convolution` share the work on the inputs, and the
    search for a prior. Their noise may have any spectrum. An output that needs more, for a gap of
    its own or a bad cell, is fitted by itself, and so are all if there are covariates or dates.
    """
    checked = Options(**options)
    outputs = to_outputs(u, f, check_operator(operator)._dimensions, covariates)
    return learn_from_outputs(operator, outputs, checked, hold_out)
