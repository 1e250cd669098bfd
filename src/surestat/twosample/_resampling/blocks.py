"""Bins for rows in time order, in which blocks of consecutive rows take the place of rows."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from surestat._core.types import Integers
from surestat.twosample._resampling.bins import BinAssignment, Bins, Spans

# A block is summed in parts, whose correlation shows how much of it reaches the next block.
_BINS_A_BLOCK = 4
# Of a far longer sample, this many blocks are taken at equal distances.
_MOST_BLOCKS = 200


def assign_blocks(x_spans: Spans, y_spans: Spans, block_rows: int, *, paired: bool) -> Bins:
    """Cut both samples into blocks of about `block_rows` rows.

    If they are `paired`, the longer sample is cut into as many blocks as the shorter one.
    """
    rows = np.array([x_spans[-1][1], y_spans[-1][1]])
    parts = int(min(_BINS_A_BLOCK, rows.min()))
    bin_rows = np.full(2, max(block_rows // parts, 1))
    counts = np.minimum(rows // (parts * bin_rows), _MOST_BLOCKS)
    if paired:
        counts[:] = counts.min()
        bin_rows = rows // (parts * counts)
        in_x, strata = np.tile([True, False], counts[0]), np.arange(counts[0]).repeat(2)
    else:
        in_x, strata = np.repeat([True, False], counts), np.zeros(counts.sum(), int)
    x_codes: Sequence[BinAssignment]
    y_codes: Sequence[BinAssignment]
    x_codes, y_codes = (
        [partial(_codes, *span, total, count, parts, size) for span in spans]
        for spans, total, count, size in zip(
            (x_spans, y_spans), rows, counts, bin_rows, strict=True
        )
    )
    in_x = in_x.repeat(parts)
    return Bins(
        in_x=in_x,
        strata=strata.repeat(parts),
        rows=np.where(in_x, *bin_rows),
        weights=np.ones(len(in_x)),
        assignments=(list(x_codes), list(y_codes)),
        bins_a_block=parts,
    )


def _codes(start: int, stop: int, rows: int, blocks: int, parts: int, size: int) -> Integers:
    """Return the codes of some rows. The rows left over lie between the blocks."""
    block_ends = np.arange(1, blocks + 1) * rows // blocks
    ends = block_ends[:, None] - size * np.arange(parts, -1, -1)
    bins = np.column_stack(
        [np.full(blocks, blocks * parts), np.arange(blocks * parts).reshape(-1, parts)]
    )
    lengths = np.diff(ends.ravel().clip(start, stop), prepend=start)
    return np.repeat(2 * bins.ravel().astype(np.uint16), lengths)
