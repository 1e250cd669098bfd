"""Operators on a line that read a sliding window, and the two that are linear in u."""

from abc import abstractmethod
from collections.abc import Callable, Hashable, Mapping, Sequence
from copy import copy
from functools import partial
from typing import Any, ClassVar, Literal, Self

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from surestat._core.checks import check_memory, find_column, listing
from surestat._core.errors import InputError
from surestat._core.types import Floats
from surestat.operators._design.blocks import Block
from surestat.operators._design.operator import Operator, batches
from surestat.operators._design.strips import GapRule, Linear, LinearStrip, Strip, extended, tiles
from surestat.operators._input.records import Stack

Lags = int | range | Literal["auto"]


class StencilOperator(Operator):
    """An operator whose row at a point is a function of u in a window around that point."""

    lags: range
    _strip: ClassVar[type[Strip]] = LinearStrip
    _gap_rule: GapRule | None = None

    def __init__(self, lags: int | range, dx: float = 1.0, boundary: str = "valid") -> None:
        if isinstance(lags, str):
            raise InputError(
                f"lags is {lags!r}, but only Convolution can choose its own; give a count."
            )
        super().__init__(self._to_range(lags), dx, boundary)
        if self._first_lag and self.lags[0] < 1:
            raise InputError(
                f"lags is {lags!r}, but {type(self).__name__} reads both sides at once; give lags "
                "of at least 1."
            )

    def features(self, u: Floats) -> Floats:
        """Return g[u] for one record: (points, lags), with NaN where it is not observed."""
        self._check_known()
        reach = range(self._window[0], len(u) + self._window[-1])
        padded = extended(np.asarray(u, dtype=float), reach, self.boundary)
        return np.array(self._from_windows(sliding_window_view(padded, len(self._window))))

    @property
    @abstractmethod
    def _window(self) -> range:
        """The offsets from a point at which u is read."""

    @abstractmethod
    def _from_windows(self, windows: Floats) -> Floats:
        """Turn windows of u, along the last axis, into g."""

    @property
    def _required(self) -> range:
        """The offsets at which a row needs some input to be observed."""
        return hull(self._gap_rule.required) if self._gap_rule else self._window

    @property
    def _built_in(self) -> bool:
        """Whether the rows are still this class's own, and not those of a user's `features`."""
        return type(self).features is StencilOperator.features

    def _with_lags(self, lags: range) -> Self:
        """Return the same operator on other lags."""
        other = copy(self)
        other.lags, other._gap_rule = lags, None
        return other

    def _filling(self, required: Sequence[range], fill: Sequence[float]) -> Self:
        """Return the operator whose rows need only these lags of each input, and fill the rest."""
        other = copy(self)
        other._gap_rule = GapRule(tuple(self._with_lags(r)._window for r in required), tuple(fill))
        return other

    def _pick(self, by_distance: Floats, nearest: int) -> Floats:
        """Select the lags from consecutive ones, of which the first is `nearest`."""
        return by_distance[..., self.lags[0] - nearest :: self.lags.step]

    def _shortest(self) -> int:
        span = max(self._required[-1], 0) - min(self._required[0], 0) + 1
        return span if self.boundary == "valid" else 0

    def _check_size(self, inputs: int) -> None:
        super()._check_size(inputs)
        request = f"A stencil of {len(self._window):,} points"
        check_memory(request, 24 * (inputs * len(self._window)) ** 2, "Use a coarser grid.")

    def _blocks(self, stacks: list[Stack]) -> list[Callable[[], Block]]:
        if not self._built_in:
            return super()._blocks(stacks)
        # Large enough that the FFT, not the square of the window, sets the cost of a block.
        # The calendar terms are dozens of columns as long as the block, so they get shorter ones.
        dated = any(stack.times is not None for stack in stacks)
        size = int(
            np.clip(len(self._window) ** 2 // 2, *((2**15, 2**17) if dated else (2**18, 2**22)))
        )
        parts = (tile for stack in stacks for tile in tiles(stack, self, size))
        margin = len(self._window)
        groups = batches(parts, lambda t: len(t.output) * (len(t.points) + margin), size // 2)
        return [partial(self._strip, self, group) for group in groups]


class Convolution(StencilOperator):
    """Convolution: g[u](x, s) = u(x - s), so that a positive lag is the past.

    Parameters
    ----------
    lags
        A count, for the lags 0 to ``lags - 1``, or a range such as ``range(-8, 33)``.
        ``"auto"`` takes as many as the data show. A dict gives one of these for each input.
    dx
        The grid step. With 1, the operator is `numpy.convolve`.
    boundary
        What u is beyond the ends of a record: unknown (``"valid"``: only points whose whole
        stencil is observed are used), ``"zero"`` or ``"periodic"``.
    """

    _first_lag = 0
    # What was asked for, if that is "auto" or a dict. `lags` then spans those that are known.
    _request: Any = None

    def __init__(
        self, lags: Lags | Mapping[Hashable, Lags], dx: float = 1.0, boundary: str = "valid"
    ) -> None:
        if not isinstance(lags, str | Mapping):
            super().__init__(lags, dx, boundary)
            return
        each = dict(lags) if isinstance(lags, Mapping) else {None: lags}
        each = {name: self._checked_lags(own) for name, own in each.items()}
        known = [own for own in each.values() if isinstance(own, range)]
        super().__init__(hull(known) if known else 1, dx, boundary)
        self._request = each if isinstance(lags, Mapping) else lags

    def __repr__(self) -> str:
        options = f"dx={self.dx!r}, boundary={self.boundary!r}"
        return f"{type(self).__name__}(lags={self._request or self.lags!r}, {options})"

    def _checked_lags(self, lags: Lags) -> Lags:
        if isinstance(lags, str) and lags == "auto":
            return lags
        if isinstance(lags, str) or self._to_range(lags).step > 1:
            raise InputError(
                f"lags holds {lags!r}; give a count, a range in steps of 1, or 'auto'."
            )
        return self._to_range(lags)

    def _asked_lags(self, inputs: Sequence[Hashable]) -> list[range | None]:
        if self._request is None:
            return [self.lags] * len(inputs)
        each = dict.fromkeys(inputs, "auto")
        if isinstance(self._request, dict):
            each = {
                find_column(name, inputs, "the inputs"): own for name, own in self._request.items()
            }
        if lacking := [name for name in inputs if name not in each]:
            raise InputError(f"lags has no entry for {listing(lacking)}; give one for each input.")
        return [own if isinstance(own := each[name], range) else None for name in inputs]

    def _check_known(self) -> None:
        each = self._request.values() if isinstance(self._request, dict) else [self._request]
        if "auto" in each:
            raise InputError("Only a fit can choose the lags; give a count or a range, not 'auto'.")

    def _with_lags(self, lags: range) -> Self:
        other = super()._with_lags(lags)
        other._request = None
        return other

    @property
    def _window(self) -> range:
        return range(-self.lags[-1], 1 - self.lags[0])

    def _from_windows(self, windows: Floats) -> Floats:
        return windows[..., :: -self.lags.step]

    def _as_convolution(self, signal: Floats) -> tuple[Floats, Linear]:
        return signal, self._from_windows

    def _taps(self, kernel: Floats) -> Floats:
        taps = np.zeros((len(kernel), len(self._window)))
        self._from_windows(taps)[:] = kernel
        return taps


class Nonlocal(StencilOperator):
    """Nonlocal diffusion: g[u](x, s) = u(x + s) + u(x - s) - 2 u(x).

    The parameters are those of `Convolution`, but a count means the lags 1 to `lags`.
    """

    @property
    def _window(self) -> range:
        return range(-self.lags[-1], self.lags[-1] + 1)

    def _from_windows(self, windows: Floats) -> Floats:
        left, centre, right = sides(windows)
        return self._pick((right - centre) + (left - centre), 1)

    def _as_convolution(self, signal: Floats) -> tuple[Floats, Linear]:
        # Sums of u itself would cancel. Slopes keep the digits of rough u, and curvatures those
        # of smooth u.
        slopes = np.diff(signal)
        curvatures = np.diff(slopes)
        if _typical(curvatures) * self.lags[-1] < _typical(slopes):
            return curvatures, self._from_curvatures
        return slopes, self._from_slopes

    def _from_slopes(self, windows: Floats) -> Floats:
        left, right = np.split(windows, 2, axis=-1)
        return self._pick((right - left[..., ::-1]).cumsum(axis=-1), 1)

    def _from_curvatures(self, windows: Floats) -> Floats:
        left, centre, right = sides(windows)
        folded = np.concatenate([centre, left + right], axis=-1)
        return self._pick(folded.cumsum(axis=-1).cumsum(axis=-1), 1)

    def _taps(self, kernel: Floats) -> Floats:
        taps = np.zeros((len(kernel), len(self._window)))
        left, centre, right = sides(taps)
        self._pick(left, 1)[:] = self._pick(right, 1)[:] = kernel
        centre[:, 0] = -2 * kernel.sum(axis=1)
        return taps


def hull(ranges: Sequence[range]) -> range:
    """Return the shortest range that holds all of these, which share their step."""
    return range(min(r[0] for r in ranges), max(r[-1] for r in ranges) + 1, ranges[0].step)


def sides(windows: Floats) -> tuple[Floats, Floats, Floats]:
    """Return views of the left half, the centre and the right half, each from the centre out."""
    middle = windows.shape[-1] // 2
    return windows[..., :middle][..., ::-1], windows[..., middle, None], windows[..., middle + 1 :]


def _typical(differences: Floats) -> float:
    """Return the median size of a sample of the differences."""
    sizes = np.abs(differences[:, :: max(differences.shape[1] // 1000, 1)])
    return float(np.median(np.append(sizes[~np.isnan(sizes)], 0.0)))
