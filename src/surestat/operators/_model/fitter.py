"""One set of records, fitted on any lags with its bad cells left out."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache, partial

from surestat._core.errors import InputError
from surestat.operators._design.operator import Operator
from surestat.operators._design.passes import Passes
from surestat.operators._design.stencils import Convolution, StencilOperator, hull
from surestat.operators._input.records import Records
from surestat.operators._model.bad_inputs import bad_inputs, extreme_inputs
from surestat.operators._model.bad_outputs import bad_outputs
from surestat.operators._model.cells import OUTPUT, Cell, without
from surestat.operators._model.options import Options
from surestat.operators._model.regression import Regression, regress
from surestat.operators._model.survey import Survey
from surestat.operators._model.tail import horizon
from surestat.operators._noise.autoregression import WHITE

# A gross fault hides the lesser ones, so the cells are looked at again after each refit.
_SCREENING_ROUNDS = 5


class Fitter:
    """Fits the records. Each fit starts from the noise model and the bad cells of the last.

    `asked` holds the lags that the user gave each input, with None for ``"auto"``.
    """

    def __init__(self, operator: Operator, records: Records, options: Options) -> None:
        operator._check_size(len(records.inputs))
        self.operator, self.records, self.options = operator, records, options
        self.asked = operator._asked_lags(records.inputs)
        self.can_change_lags = isinstance(operator, StencilOperator) and operator._built_in
        if len(set(self.asked)) > 1 and (options.name == "tlse" or not self.can_change_lags):
            raise InputError("'tlse' and features of your own need the same lags for every input.")
        self.survey = Survey(records, operator.boundary)
        self._calendar = self.survey.calendar() if options.is_on(options.calendar) else None
        self._screens = options.is_on(options.outliers)
        self._noise = WHITE
        self._left_out: frozenset[Cell] = frozenset()
        if self._screens and operator._dimensions == 1:
            self._left_out = extreme_inputs(records)

    def fit(self, input_lags: Sequence[range] | None) -> Regression:
        """Fit on these lags (None: the operator's), and again until the bad cells settle."""
        fit = self._regress(input_lags, self._left_out)
        for _ in range(_SCREENING_ROUNDS if self._screens else 0):
            fill = self._fills(fit.passes.operator, fit.left_out)
            outputs = bad_outputs(self.records, fit, fill)
            inputs = frozenset(cell for cell in fit.left_out if cell.signal != OUTPUT)
            # A kernel that bad outputs have bent is no judge of the inputs.
            if outputs <= fit.left_out:
                inputs = bad_inputs(
                    self.records, fit, cache(partial(self._regress, input_lags, outputs))
                )
            if inputs | outputs == fit.left_out:
                break
            fit = self._regress(input_lags, inputs | outputs)
        self._noise, self._left_out = fit.noise, fit.left_out
        return fit

    def _regress(self, input_lags: Sequence[range] | None, left_out: frozenset[Cell]) -> Regression:
        operator, reach = self._operator_on(input_lags), 0
        if input_lags and isinstance(operator, Convolution) and operator.lags.step == 1:
            reach = (
                horizon(self.asked, operator.lags, self.survey)
                if self.options.name == "evidence"
                else 0
            )
        records = without(self.records, left_out, self._fills(operator, left_out))
        passes = Passes(operator, records, self.options.workers, self._calendar)
        fit = regress(passes, self.options, input_lags, reach, self._noise)
        return replace(fit, left_out=left_out)

    def _operator_on(self, input_lags: Sequence[range] | None) -> Operator:
        """Return the operator on these lags, with the rule for the gaps in its inputs."""
        if input_lags is None or not isinstance(self.operator, StencilOperator):
            return self.operator
        operator = self.operator._with_lags(hull(input_lags))
        if not isinstance(operator, Convolution):
            return operator
        required = list(map(self._required_lags, input_lags, self.asked))
        if all(own == operator.lags for own in required):
            return operator
        return operator._filling(required, self.survey.input_means)

    def _required_lags(self, own: range, asked: range | None) -> range:
        """Return the lags at which a row must have an input; at the others, its mean stands in.

        Those are the lags that were asked for, and as many others as cost few rows.
        """
        if own == asked:
            return own
        return own[: max(len(asked or ()), self.survey.usual_history - max(own[0], 0), 1)]

    def _fills(self, operator: Operator, left_out: frozenset[Cell]) -> bool:
        """Whether gaps for the bad inputs would cost so many rows that they are interpolated."""
        inputs = (cell for cell in left_out if 0 <= cell.signal < len(self.asked))
        if not left_out or not isinstance(operator, StencilOperator):
            return False
        width = len(operator._required)
        # Cells that lie together spoil the same rows.
        spoilt = {(cell.piece, cell.stack, cell.record, cell.point // width) for cell in inputs}
        return len(spoilt) * width > self.survey.points / 2
