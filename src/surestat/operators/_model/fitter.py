"""One set of records, fitted on any lags with its bad cells left out."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache, partial

from surestat._core.errors import InputError
from surestat.operators._design.operator import Operator
from surestat.operators._design.passes import Passes
from surestat.operators._design.stencils import Convolution, StencilOperator, hull
from surestat.operators._input.records import Records
from surestat.operators._model.cells import OUTPUT, Cell, without
from surestat.operators._model.options import Options
from surestat.operators._model.outliers.inputs import bad_inputs, extreme_inputs
from surestat.operators._model.outliers.outputs import bad_outputs
from surestat.operators._model.regression import Regression, regress
from surestat.operators._model.survey import Survey
from surestat.operators._model.tail import horizon

# A gross fault hides the lesser ones, so the cells are looked at again after each refit.
_SCREENING_ROUNDS = 5
# Bad inputs are interpolated if, as gaps, they would spoil more than this share of the records.
_MOST_SPOILT = 0.75
# Gaps that leave a longer history than this to most rows are rare, or lie together.
_SHORT_HISTORY = 16


class Fitter:
    """Fits the records. Each fit starts from the bad cells of the last.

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
        self._left_out: frozenset[Cell] = frozenset()
        if self._screens and operator._dimensions == 1:
            self._left_out = extreme_inputs(records)

    def fit(self, input_lags: Sequence[range] | None) -> Regression:
        """Fit on these lags (None: the operator's), and again until the bad cells settle."""
        fit = self._regress(input_lags, self._left_out)
        tried = [fit.left_out]
        while self._screens and len(tried) <= _SCREENING_ROUNDS:
            outputs = bad_outputs(self.records, fit)
            inputs = frozenset(cell for cell in fit.left_out if cell.signal != OUTPUT)
            # A kernel that bad outputs have bent is no judge of the inputs.
            if outputs <= fit.left_out:
                inputs = bad_inputs(
                    self.records, fit, cache(partial(self._regress, input_lags, outputs))
                )
            if inputs | outputs in tried:
                break
            tried.append(inputs | outputs)
            fit = self._regress(input_lags, inputs | outputs)
        self._left_out = fit.left_out
        return fit

    def filled_share(self, input_lags: Sequence[range]) -> float:
        """Return the share of gaps if they come so often that the mean fills most of the lags."""
        required = map(self._required_lags, input_lags, self.asked)
        if all(2 * len(own) >= len(lags) for own, lags in zip(required, input_lags, strict=True)):
            return 0.0
        return self.survey.missing_share if self.survey.usual_history < _SHORT_HISTORY else 0.0

    def _regress(self, input_lags: Sequence[range] | None, left_out: frozenset[Cell]) -> Regression:
        operator, reach = self._operator_on(input_lags), 0
        if input_lags and isinstance(operator, Convolution) and operator.lags.step == 1:
            reach = (
                horizon(self.asked, operator.lags, self.survey)
                if self.options.name == "evidence"
                else 0
            )
        interpolated = self._share_to_interpolate(operator, left_out)
        records = without(self.records, left_out, fill=interpolated > 0)
        passes = Passes(operator, records, self.options.workers, self._calendar)
        fit = regress(passes, self.options, input_lags, reach)
        return replace(fit, left_out=left_out, interpolated=interpolated)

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

    def _share_to_interpolate(self, operator: Operator, left_out: frozenset[Cell]) -> float:
        """Return the share of bad inputs if gaps for them would cost most rows, and otherwise 0."""
        inputs = [cell for cell in left_out if 0 <= cell.signal < len(self.asked)]
        if not inputs or not isinstance(operator, StencilOperator):
            return 0.0
        width, points = len(operator._required), self.survey.points
        # Cells that lie together spoil the same rows.
        spoilt = {(cell.piece, cell.stack, cell.record, cell.point // width) for cell in inputs}
        return len(inputs) / points if len(spoilt) * width > _MOST_SPOILT * points else 0.0
