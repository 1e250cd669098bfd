"""Faults of recording in the output, which show as spikes in the residuals.

These are the additive outliers of Fox (1972).
"""

from functools import partial

import numpy as np

from surestat.operators._input.records import Records, Stack
from surestat.operators._model.cells import (
    OUTPUT,
    Cell,
    joined,
    locate,
    without,
)
from surestat.operators._model.predictor import Predictor
from surestat.operators._model.regression import Regression
from surestat.operators._noise.spikes import find_spikes

# Errors grow with the response. In its largest values, a residual must be twice the response.
_STORM_QUANTILE, _STORM_ERROR = 0.98, 2.0
# Residuals below this share of the fitted output's spread are no fault, however they stand out.
_NEGLIGIBLE = 1e-3


def bad_outputs(records: Records, fit: Regression) -> frozenset[Cell]:
    """Return the outputs that are spikes in the residuals of a fit."""
    if fit.nearly_interpolates:
        return frozenset()
    inputs = [cell for cell in fit.left_out if cell.signal != OUTPUT]
    if len(inputs) == len(fit.left_out) and not (fit.residuals and fit.residuals.spiky):
        return frozenset()
    pieces = without(records, inputs, fill=fit.interpolated > 0).pieces
    found = pieces.map(partial(_bad_outputs, fit.predictor()), range(len(pieces)))
    return frozenset(cell for cells in found for cell in cells)


def _bad_outputs(predictor: Predictor, stacks: list[Stack], piece: int) -> list[Cell]:
    if not stacks:
        return []
    output, fitted = joined(stack.output for stack in stacks), joined(predictor(stacks))
    known = np.flatnonzero(~np.isnan(output - fitted))
    if not len(known):
        return []
    residuals, response = (output - fitted)[known], np.abs(fitted[known] - np.median(fitted[known]))
    found = find_spikes(residuals, _NEGLIGIBLE * np.quantile(response, _STORM_QUANTILE))
    in_storm = response[found] > np.quantile(response, _STORM_QUANTILE)
    spikes = known[found[~in_storm | (np.abs(residuals[found]) > _STORM_ERROR * response[found])]]
    places = zip(locate(stacks, spikes), output[spikes].tolist(), strict=True)
    return [
        Cell(piece, stack, record, point, OUTPUT, value) for (stack, record, point), value in places
    ]
