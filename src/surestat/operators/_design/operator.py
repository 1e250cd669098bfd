"""The base of all operators, and all that a user's own needs."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from functools import partial
from typing import Any, ClassVar, TypeVar

import numpy as np

from surestat._core.checks import check_choice, check_count, check_positive
from surestat._core.data.columns import to_array
from surestat._core.errors import InputError
from surestat._core.types import Floats
from surestat.operators._design.blocks import Block, DenseBlock, unlagged_signals
from surestat.operators._input.records import Stack

T = TypeVar("T")

MAX_UNKNOWNS = 8192
_BOUNDARIES = ("valid", "zero", "periodic")


class Operator(ABC):
    """An operator that is linear in its kernel: f(x) = dx * sum over lags s of phi(s) g[u](x, s).

    For an operator of your own, subclass this and define `features`.

    Parameters
    ----------
    lags
        A count, for the lags 1 to `lags`, or a range. None takes the count from `features`.
    dx
        The grid step.
    boundary
        What u is beyond the ends of a record: unknown (``"valid"``), ``"zero"`` or ``"periodic"``.
        An operator of your own applies it in `features`.
    """

    # The defaults serve subclasses whose own __init__ does not call this one.
    lags: Any = None
    dx: float = 1.0
    boundary: str = "valid"
    _dimensions: ClassVar[int] = 1
    _first_lag: ClassVar[int] = 1

    def __init__(
        self, lags: int | range | None = None, dx: float = 1.0, boundary: str = "valid"
    ) -> None:
        self.lags = None if lags is None else self._to_range(lags)
        self.dx = check_positive("dx", dx)
        self.boundary = check_choice("boundary", boundary, _BOUNDARIES)

    def __repr__(self) -> str:
        options = f"lags={self.lags!r}, dx={self.dx!r}, boundary={self.boundary!r}"
        return f"{type(self).__name__}({options})"

    @abstractmethod
    def features(self, u: Floats) -> Floats:
        """Return g[u] for one record: (points, lags), with NaN where it is not observed."""

    @property
    def _cell(self) -> float:
        """The quadrature weight."""
        return self.dx**self._dimensions

    def _lags_for(self, count: int) -> range:
        """Return the lags of a kernel with `count` values."""
        named = isinstance(self.lags, range) and len(self.lags) == count
        return self.lags if named else range(1, count + 1)

    def _asked_lags(self, inputs: Sequence[Hashable]) -> list[range | None]:
        """Return each input's lags, with None where the fit or `features` is to settle them."""
        return [self.lags if isinstance(self.lags, range) else None] * len(inputs)

    def _check_known(self) -> None:  # noqa: B027
        """Refuse lags that are left to a fit."""

    def _shortest(self) -> int:
        """Return the length that a record must exceed to be of use."""
        return 0

    def _check_size(self, inputs: int) -> None:
        """Refuse a problem that is too large, before any work."""
        if isinstance(self.lags, range):
            check_unknowns(inputs, len(self.lags))

    def _blocks(self, stacks: list[Stack]) -> list[Callable[[], Block]]:
        """Cut the records into blocks, each made only when it is called for."""
        records = (stack.part(i) for stack in stacks for i in range(len(stack.output)))
        groups = batches(records, lambda record: record.output.size, 2**12)
        return [partial(self._dense_block, group) for group in groups]

    def _dense_block(self, records: list[Stack]) -> Block:
        parts = [[self._checked_features(u) for u in record.inputs] for record in records]
        if len(widths := {matrix.shape[1] for row in parts for matrix in row}) > 1:
            raise InputError(f"features gave {sorted(widths)} lags; give every record the same.")
        check_unknowns(len(parts[0]), widths.pop())
        starts = np.cumsum([0, *(record.output.size for record in records[:-1])])
        target = np.concatenate([record.output.ravel() for record in records], dtype=float)
        unlagged = [np.reshape(unlagged_signals(r), (-1, r.output.size)) for r in records]
        return DenseBlock(np.block(parts), target, starts, np.hstack(unlagged, dtype=float))

    def _checked_features(self, u: Floats) -> Floats:
        matrix = to_array(self.features(u.astype(float)), "features").astype(float, copy=False)
        name = f"{type(self).__name__}.features"
        if matrix.ndim != 2 or len(matrix) != u.size or not matrix.size:
            raise InputError(
                f"{name} gave the shape {matrix.shape} for a record of {u.size:,} points; return "
                "(points, lags), with NaN in the rows that are not observed."
            )
        if np.isinf(matrix).any():
            raise InputError(f"{name} gave an infinite value; return NaN for a row to leave out.")
        return matrix

    def _to_range(self, lags: Any) -> range:
        if not isinstance(lags, range):
            return range(self._first_lag, self._first_lag + check_count("lags", lags, most=10**18))
        if not lags or lags.step < 0:
            raise InputError(
                f"lags is {lags!r}; give a count, or a rising range that is not empty."
            )
        return lags


def check_operator(operator: Any) -> Operator:
    """Return `operator` if it is one."""
    if not isinstance(operator, Operator):
        raise InputError(f"operator is {operator!r}; give one such as Convolution(lags=64).")
    return operator


def check_unknowns(inputs: int, lags: int) -> None:
    """Refuse more unknowns than the limit: the sums grow with their square."""
    if inputs * lags > MAX_UNKNOWNS:
        each = f" for each of {inputs} inputs" if inputs > 1 else ""
        raise InputError(
            f"{lags:,} lags{each} are too many: the limit is {MAX_UNKNOWNS:,} in all. Average the "
            "records onto a coarser grid, or use fewer lags."
        )


def batches(items: Iterable[T], size: Callable[[T], int], enough: int) -> Iterator[list[T]]:
    """Gather items into lists, each closed once its sizes add up to `enough`."""
    batch, total = [], 0
    for item in items:
        batch.append(item)
        total += size(item)
        if total >= enough:
            yield batch
            batch, total = [], 0
    if batch:
        yield batch
