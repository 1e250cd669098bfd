"""The steps that follow the input, whichever way the records came."""

from typing import Any

from surestat._core.errors import NoEstimateError
from surestat._core.execution.progress import track
from surestat.operators._design.operator import Operator
from surestat.operators._input.hold_out import Cut
from surestat.operators._input.outputs import Outputs
from surestat.operators._input.records import Records
from surestat.operators._many.fit import fit_together
from surestat.operators._model.fit import fit_model
from surestat.operators._model.options import Options
from surestat.operators._report.collection import KernelFits
from surestat.operators._report.diagnostics import diagnose, diagnose_together
from surestat.operators._report.result import KernelFit, to_result


def learn_from_records(
    operator: Operator, records: Records, options: Options, hold_out: Any = None
) -> KernelFit:
    """Set any held-out end aside, fit the model to the rest, and report it."""
    cut = None if hold_out is None else Cut.of(hold_out, records)
    fitted = fit_model(operator, records if cut is None else cut.fitted_records(records), options)
    return to_result(fitted, records, diagnose(fitted, records, cut))


def learn_from_outputs(
    operator: Operator, outputs: Outputs, options: Options, hold_out: Any = None
) -> KernelFits:
    """Fit the outputs together as far as they allow, and the rest one by one."""
    together = fit_together(operator, outputs, options) if hold_out is None else {}
    diagnostics = diagnose_together(together, outputs)
    fits = {}
    for index, name in enumerate(track(outputs.names, "Outputs", len(outputs.names))):
        if index in together:
            fits[name] = to_result(together[index], outputs.records, diagnostics[index])
            continue
        try:
            fits[name] = learn_from_records(operator, outputs.of(index), options, hold_out)
        except NoEstimateError as error:
            if len(outputs.names) > 1:
                raise NoEstimateError(f"For the output {name!r}: {error}") from error
            raise
    return KernelFits(fits)
