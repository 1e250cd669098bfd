"""Faults of recording in the inputs: a slipped decimal, or a code such as -999.

Such a cell has so much leverage that it pulls the kernel to itself and leaves no residual. So the
extreme inputs are set aside first. Each comes back if the output responded to it as the kernel of
the other rows predicts, which is what tells a storm from a fault.
"""

from collections import defaultdict
from collections.abc import Callable
from functools import partial

import numpy as np

from surestat._core.execution.threads import blocks
from surestat._core.types import Floats
from surestat.operators._design.operator import batches
from surestat.operators._design.stencils import StencilOperator
from surestat.operators._input.records import Records, Stack
from surestat.operators._model.cells import (
    OUTPUT,
    Cell,
    cells_by_piece,
    joined,
    locate,
    replaced,
    signals_of,
    without,
)
from surestat.operators._model.predictor import Predictor
from surestat.operators._model.regression import Regression
from surestat.operators._noise.autoregression import Noise
from surestat.operators._noise.spikes import find_spikes, may_hold_spikes

_POINTS_AT_ONCE = 2**17
# Extreme values that are more common than this belong to the input.
_MOST_SUSPECTS = 0.1
# An input is real if the output shows this share of the predicted response, by this many standard
# errors. Responses saturate, so the share is well under 1; a slipped decimal shows a tenth.
_RESPONSE_SHARE, _SIGNIFICANT = 0.3, 3.0
# A kernel can judge a cell once the energy that it explains is this many times the noise variance.
_KNOWN_EFFECT = 25.0
# Where the output cannot tell, a few values go if they are this many times as far out as any other.
_ISOLATED, _FEW_VALUES = 3.0, 3
# Each value is judged by at most this many of its cells, and so many values are judged.
_CELLS_PER_VALUE, _MOST_VALUES = 8, 256


def extreme_inputs(records: Records) -> frozenset[Cell]:
    """Return the cells of the inputs and covariates that could decide a fit by themselves."""
    found = records.pieces.map(_extreme_inputs, range(len(records.pieces)))
    return frozenset(cell for cells in found for cell in cells)


def bad_inputs(
    records: Records,
    fit: Regression,
    with_them: Callable[[], Regression],
) -> frozenset[Cell]:
    """Return those of the inputs that `fit` left out to which the output shows no response.

    `with_them` fits the records with those inputs kept.
    """
    groups: dict[tuple[int, float], list[Cell]] = defaultdict(list)
    for cell in sorted(cell for cell in fit.left_out if cell.signal != OUTPUT):
        groups[cell.signal, cell.value].append(cell)
    keys = sorted(groups, key=lambda key: -groups[key][0].excess)[:_MOST_VALUES]
    if not keys:
        return frozenset()
    tried = [cell for key in keys for cell in groups[key][:_CELLS_PER_VALUE]]
    pieces = without(records, fit.left_out, fill=True).pieces
    found = pieces.map(
        partial(_responses, fit.predictor(), fit.noise), cells_by_piece(records, tried)
    )
    responses = {cell: products for own in found for cell, products in own.items()}
    bad = []
    for key in keys:
        cells, signal = groups[key], key[0]
        verdict = cells[0].rare and cells[0].excess > _ISOLATED
        if _has_effect(fit, signal):
            shown, predicted = np.sum(
                [responses[cell] for cell in cells[:_CELLS_PER_VALUE]], axis=0
            )
            margin = _SIGNIFICANT * np.sqrt(predicted * fit.estimate.noise_variance)
            if shown > _RESPONSE_SHARE * predicted:
                verdict = verdict and shown < margin
            else:
                verdict = verdict or predicted - shown > margin
        elif verdict:
            # All that is known of the kernel may come from these cells, as with rare pulses.
            verdict = not _has_effect(with_them(), signal)
        bad += cells if verdict else []
    return frozenset(bad)


def _has_effect(fit: Regression, signal: int) -> bool:
    """Whether the fit shows clearly that an input or a covariate acts on the output."""
    inputs = len(fit.input_lags)
    if signal >= inputs:
        slope = fit.weights.unlagged[signal - inputs]
        return (
            slope / fit.adjustment.standard_errors(fit.estimate)[signal - inputs]
        ) ** 2 > _KNOWN_EFFECT
    own = slice(signal * len(fit.lags), (signal + 1) * len(fit.lags))
    explained = fit.estimate.kernel[own] @ fit.equations.normal[own, own] @ fit.estimate.kernel[own]
    return bool(explained > _KNOWN_EFFECT * fit.estimate.noise_variance)


def _may_hold_spikes(arrays: list[Floats]) -> bool:
    """Look through a signal's records a batch at a time, so as not to copy the whole."""
    parts = (
        array[records, points]
        for array in arrays
        for records in blocks(len(array), max(_POINTS_AT_ONCE // array.shape[1], 1))
        for points in blocks(array.shape[1], _POINTS_AT_ONCE)
    )
    for batch in batches(parts, np.size, _POINTS_AT_ONCE // 2):
        lengths = np.repeat([part.shape[1] for part in batch], [len(part) for part in batch])
        if may_hold_spikes(joined(batch), lengths.cumsum()):
            return True
    return False


def _extreme_inputs(stacks: list[Stack], piece: int) -> list[Cell]:
    cells = []
    for signal, arrays in enumerate(
        zip(*(signals_of(stack)[:-1] for stack in stacks), strict=True)
    ):
        if not _may_hold_spikes(list(arrays)):
            continue
        line = joined(arrays)
        known = np.flatnonzero(~np.isnan(line))
        found = find_spikes(line[known])
        if not 0 < len(found) <= _MOST_SUSPECTS * len(known):
            continue
        spikes, ordinary = known[found], np.delete(known, found)
        usual = np.interp(spikes, ordinary, line[ordinary])
        distances = np.abs(line - np.median(line[ordinary]))
        excess = distances[spikes] / (distances[ordinary].max() or np.inf)
        rare = len(np.unique(line[spikes])) <= _FEW_VALUES
        facts = zip(line[spikes].tolist(), usual.tolist(), excess.tolist(), strict=True)
        for (stack, record, point), own in zip(locate(stacks, spikes), facts, strict=True):
            cells.append(Cell(piece, stack, record, point, signal, *own, rare))
    return cells


def _responses(
    predictor: Predictor, noise: Noise, stacks: list[Stack], cells: list[Cell]
) -> dict[Cell, Floats]:
    """Return for each cell the product of its predicted response with the residuals, and itself."""
    operator = predictor.operator
    products: dict[Cell, Floats] = {}
    for cell in cells:
        reach = stacks[cell.stack].output.shape[1]
        if isinstance(operator, StencilOperator):
            reach = (
                operator._window[-1]
                - operator._window[0]
                + np.abs(operator._window[0])
                + len(noise.taps)
            )
        first = max(cell.point - reach, 0)
        usual = stacks[cell.stack].part(
            np.s_[cell.record : cell.record + 1], np.s_[first : cell.point + reach + 1]
        )
        place = cell._replace(stack=0, record=0, point=cell.point - first, usual=cell.value)
        (before,), (after,) = predictor([usual, *replaced([place], True, [usual])])
        # A row that is lost whole carries the same code in its output.
        rows = np.flatnonzero(~np.isnan(usual.output[0] - before) & (usual.output[0] != cell.value))
        products[cell] = np.zeros(2)
        if len(rows):
            series = np.array([usual.output[0] - before, after - before])[:, rows]
            whitened = noise.whiten(series, np.diff(rows, prepend=-np.inf))
            products[cell] = whitened @ whitened[1]
    return products
