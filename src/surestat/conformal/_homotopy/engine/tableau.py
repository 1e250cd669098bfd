"""The piecewise linear solution path, in the one form that lasso, Huber and quantiles share.

This is a parametric linear complementarity problem, followed by principal pivoting (Cottle, Pang
and Stone, 1992, The Linear Complementarity Problem).

Each model has *coordinates* that move along a line with two thresholds. For Huber they are the
rows' residuals, and inliers lie between the thresholds. For the lasso they are the columns
(correlation plus coefficient, inactive between the thresholds), then the residuals, which have no
thresholds. A coordinate is *flipped* while it is inside and began outside, or the reverse. Let g be
the new row's entries in the hat matrix, h its leverage, T the symmetric tableau of the training fit
and S the flipped set. One unit of y moves the new row's loss derivative by e, and the other
coordinates by -g e - T[:, S] c, where

    [1 + h    g[S]'  ] [e]   [1]
    [g[S]     T[S, S]] [c] = [0]

So a step costs only as much as the fit differs from the training fit, and all new rows share T.

Safe screening keeps a *working set*: the coordinates that can reach a threshold, or the deciding
rank, while the fit stays within some radius. A path that leaves the radius is followed again with
a larger one.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any

import numpy as np

from surestat._core.execution.threads import blocks
from surestat._core.types import Floats, Integers, Mask
from surestat.conformal._homotopy.engine import state
from surestat.conformal._sets.sets import Sets

_FEW_COORDINATES = 512  # Screening so few costs more than it saves.
_HAT_CELLS = 2**19  # Hat entries computed at once: 4 MB
_STORE_CELLS = 2**24  # Columns of the tableau kept for reuse: 128 MB
_PAGE = 32  # Columns computed at once, so that BLAS does a matrix product


def block_rows(n: int) -> int:
    """Return how many new rows to take at once: enough to pay for screening `n` training rows."""
    return max(2048, n // 8)


@dataclass(frozen=True)
class PathQuery:
    """Which paths to walk. `sides` is (rows, paths a row), and the rest broadcast to it.

    A path ends at its last score, at its last distance from the prediction, or once at most
    `stop_count` training scores are as large as the new row's.
    """

    sides: Floats
    radius: Floats  # (rows,): a guess, which affects only the speed
    needed: int | None = None  # None: count the scores at the end, and look for no members.
    last_score: Floats | float = np.inf
    last_distance: Floats | float = np.inf
    stop_count: Floats | float = -1.0
    # How far a unit of the loss derivative moves a coordinate while the fit stands still
    direct_effect: Floats | float = 0.0


@dataclass(frozen=True)
class PathEnds:
    """Where each path ended, (rows, paths a row), and the members that were passed on the way."""

    sides: Floats
    distance: Floats
    count: Floats
    unfinished: Mask
    found: Floats  # (pieces, 3): the path's flat index, and two distances

    def sets(self, points: Floats, bounds: Floats) -> Sets:
        """Return the members. An unfinished path adds all from where it stopped to its bound."""
        abandoned = [np.flatnonzero(self.unfinished), self.distance[self.unfinished], bounds]
        pieces = np.vstack([self.found, np.column_stack(abandoned)])
        paths = pieces[:, 0].astype(np.intp)
        rows = paths // self.sides.shape[1]
        near, far = points[rows] + self.sides.flat[paths] * pieces[:, 1:].T
        # The prediction itself has the score zero, so it is always a member.
        return Sets.from_pieces(
            len(points),
            np.concatenate([np.arange(len(points)), rows]),
            np.concatenate([points, np.minimum(near, far)]),
            np.concatenate([points, np.maximum(near, far)]),
        )


class Tableau(ABC):
    """A training fit as coordinates: first those with thresholds, last those that are scored."""

    def __init__(
        self,
        position: Floats,
        thresholds: Floats,
        zone: Floats,
        speed_limits: Floats,
        rules: state.Rules,
    ) -> None:
        """`zone` is -1, 0 or 1, and a coordinate moves at most `speed_limits` times the radius."""
        low, high = thresholds
        floor = np.where(zone < 0, -np.inf, np.where(zone > 0, high, low))
        ceiling = np.where(zone > 0, np.inf, np.where(zone < 0, low, high))
        self.start, self.thresholds = np.array([position, floor, ceiling]), thresholds
        self.inside, self.speed_limits, self.rules = zone == 0, speed_limits, rules
        self.slack = np.minimum(position - floor, ceiling - position)

    @abstractmethod
    def hat_rows(self, new: Any, rows: Integers, working_set: Integers) -> tuple[Floats, Floats]:
        """Return g, (rows, working_set), and h, (rows,), of some of the `new` rows."""

    @abstractmethod
    def columns(self, wanted: Integers, working_set: Integers) -> Floats:
        """Return ``T[wanted][:, working_set]``."""

    @abstractmethod
    def capacity(self, working_set: int) -> int:
        """Return how many coordinates a path may flip before it is given up."""

    def follow(self, new: Any, request: PathQuery) -> PathEnds:
        """Walk the requested paths of the `new` rows, each with as much screening as is safe."""
        paths = np.zeros((*request.sides.shape, state.FIELDS))
        asked = request.sides, request.last_score, request.last_distance, request.stop_count
        for column, values in enumerate([*asked, request.direct_effect]):
            paths[..., column] = values
        radii, pending, found = request.radius.copy(), np.arange(len(paths)), []
        while len(pending):
            radius = 2 * np.sort(radii[pending])[len(pending) // 2]
            working_set, rules, above = self._screen(radius, request.needed)
            rows = pending[radii[pending] <= rules.radius]
            walked = paths[rows]
            walked[..., state.STOP_COUNT] -= above
            pieces = self._walk(new, rows, walked, working_set, rules)
            kept = (walked[..., state.STATUS] != state.LEFT_RADIUS).all(axis=1)
            paths[rows[kept]], radii[rows] = walked[kept], 2 * radius
            row, side = np.divmod(pieces[:, 0].astype(np.intp), paths.shape[1])
            pieces[:, 0] = rows[row] * paths.shape[1] + side
            found.append(pieces[kept[row]])
            pending = pending[paths[pending, 0, state.STATUS] == state.MOVING]
        unfinished = paths[..., state.STATUS] == state.STEP_LIMIT
        distance, count = paths[..., state.DISTANCE], paths[..., state.COUNT]
        return PathEnds(request.sides, distance, count, unfinished, np.vstack(found))

    def _screen(self, radius: float, needed: int | None) -> tuple[Integers, state.Rules, int]:
        """Return the coordinates that matter, their rules, and how many others always count."""
        width, first, above = len(self.slack), self.rules.first_scored, 0
        everything = np.arange(width), self.rules._replace(needed=needed or 0), 0
        if width <= _FEW_COORDINATES or not 0 < radius < np.inf:
            return everything
        reach = radius * self.speed_limits + 2 * self.rules.tie
        matters = self.slack <= reach
        if needed:
            scores = np.abs(self.start[state.POSITION, first:])
            least, most = scores - reach[first:], scores + reach[first:]
            low, high = (np.partition(ends, -needed)[-needed] for ends in (least, most))
            matters[first:] |= (most >= low) & (least <= high)
            above = int(np.count_nonzero((least > high) & ~matters[first:]))
        else:
            matters[first:] = True
        working_set = np.flatnonzero(matters)
        if not 0 < len(working_set) < 0.7 * width:
            return everything
        pinned = self.rules.last_phase == state.CENTRING and self.inside[~matters].any()
        rules = self.rules._replace(
            switching=int(working_set.searchsorted(self.rules.switching)),
            first_scored=int(working_set.searchsorted(first)),
            needed=needed - above if needed else 0,
            radius=float(radius),
            last_phase=state.FROZEN if pinned else self.rules.last_phase,
        )
        return working_set, rules, above

    def _walk(
        self, new: Any, rows: Integers, paths: Floats, working_set: Integers, rules: state.Rules
    ) -> Floats:
        """Walk `paths` in place within the `working_set`, and return the pieces found."""
        from surestat.conformal._homotopy.engine.walk import advance

        width, sides, found = len(working_set), paths.shape[1], []
        size = min(self.capacity(width), rules.switching) + 2
        stored = min(rules.switching, max(size + _PAGE, _STORE_CELLS // width))
        memory = {
            "start": self.start.take(working_set, axis=1),
            "thresholds": self.thresholds.take(working_set, axis=1),
            "lines": np.empty((8, width)),
            "flipped": np.ones(size, dtype=np.int64),
            "matrix": np.empty((size, size)),
            "inverse": np.empty((size, size)),
            "vectors": np.empty((3, size)),
            "slots": np.full(rules.switching, -1, dtype=np.int64),
            "store": np.empty((stored, width)),
            "found": np.empty((paths.size // 5 + width + 2, 3)),
        }
        for block in blocks(len(rows), max(8, _HAT_CELLS // width)):
            hat_rows, leverages = self.hat_rows(new, rows[block], working_set)
            walk = state.Walk(paths[block].reshape(-1, state.FIELDS), hat_rows, leverages, **memory)
            path = 0
            while path < len(walk.paths):
                path, wanted, filled = advance(walk, rules, path)
                found.append(walk.found[:filled] + np.array([block.start * sides, 0, 0]))
                if wanted == state.NEW_INVERSE:
                    used = np.s_[: walk.flipped[0], : walk.flipped[0]]
                    walk.inverse[used] = np.linalg.inv(walk.matrix[used])
                elif wanted != state.NOTHING:
                    self._fetch(walk, wanted, working_set)
        return np.vstack(found)

    def _fetch(self, walk: state.Walk, missing: int, working_set: Integers) -> None:
        """Store a missing column, and with it those that are likely to be wanted next."""
        used = walk.slots.max() + 1
        if used == len(walk.store):
            in_use = walk.flipped[1 : walk.flipped[0]]
            used = len(in_use)
            walk.store[:used] = walk.store[walk.slots[in_use]]
            walk.slots[:] = -1
            walk.slots[in_use] = np.arange(used)
        absent = np.flatnonzero(walk.slots < 0)
        slack = np.where(absent == missing, -np.inf, self.slack[working_set[absent]])
        page = min(_PAGE, len(absent), len(walk.store) - used, 1 + _HAT_CELLS // len(working_set))
        wanted = absent[np.argpartition(slack, page - 1)[:page]]
        walk.store[used : used + page] = self.columns(working_set[wanted], working_set)
        walk.slots[wanted] = np.arange(used, used + page)
