"""The piecewise linear path of a fit, in the one form that lasso, Huber and quantiles share.

Each model has *coordinates* that move along a line with two thresholds. For Huber they are the
rows' residuals, inliers between the thresholds. For the lasso they are the columns (correlation
plus coefficient, inactive between the thresholds), then the residuals, which have none.
A coordinate is *flipped* while it is inside and began outside, or the reverse. With g the new
row's links to the coordinates, h its leverage, T the symmetric tableau of the training fit and S
the flipped set, one unit of y moves the pull by e and the other coordinates by -g e - T[:, S] c:

    [1 + h    g[S]'  ] [e]   [1]
    [g[S]     T[S, S]] [c] = [0]

So a step costs only as much as the fit differs from the training fit, and all new rows share T.

Screening leaves out the coordinates that cannot reach a threshold, or the deciding rank, while
the fit stays within some radius. A path that leaves the radius is walked again with a larger one.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any

import numpy as np

from surestat._core.execution.threads import blocks
from surestat._core.types import Floats, Integers, Mask
from surestat.conformal._paths import state
from surestat.conformal._sets import Sets

_FEW_COORDINATES = 512  # Screening so few costs more than it saves.
_LINK_CELLS = 2**19
_STORE_CELLS = 2**24
_PAGE = 32


def block_rows(n: int) -> int:
    """Return how many new rows to take at once: enough to pay for screening `n` training rows."""
    return max(2048, n // 8)


@dataclass(frozen=True)
class Request:
    """Which paths to walk. `sides` is (rows, paths a row), and the rest broadcast to it.

    A path ends at its last score, at its last distance from the prediction, or once at most
    `enough` training scores are as large as the new row's.
    """

    sides: Floats
    radius: Floats  # (rows,): a guess, which affects only the speed
    needed: int | None = None  # None: count the scores at the end, and look for no members.
    last_score: Floats | float = np.inf
    last_distance: Floats | float = np.inf
    enough: Floats | float = -1.0
    sway: Floats | float = 0.0  # How far a unit of pull moves a coordinate if the fit stands still


@dataclass(frozen=True)
class Outcome:
    """Where each path ended, (rows, paths a row), and the members that were passed on the way."""

    sides: Floats
    distance: Floats
    count: Floats
    exhausted: Mask
    found: Floats  # (pieces, 3): the path's flat index, and two distances

    def sets(self, points: Floats, bounds: Floats) -> Sets:
        """Return the members; exhausted paths add all from where they stopped to their `bounds`."""
        given_up = [np.flatnonzero(self.exhausted), self.distance[self.exhausted], bounds]
        pieces = np.vstack([self.found, np.column_stack(given_up)])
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
        mobility: Floats,
        rules: state.Rules,
    ) -> None:
        """`zone` is -1, 0 or 1, and a coordinate moves at most `mobility` times the radius."""
        low, high = thresholds
        floor = np.where(zone < 0, -np.inf, np.where(zone > 0, high, low))
        ceiling = np.where(zone > 0, np.inf, np.where(zone < 0, low, high))
        self.start, self.thresholds = np.array([position, floor, ceiling]), thresholds
        self.inside, self.mobility, self.rules = zone == 0, mobility, rules
        self.slack = np.minimum(position - floor, ceiling - position)

    @abstractmethod
    def links(self, new: Any, rows: Integers, awake: Integers) -> tuple[Floats, Floats]:
        """Return g, (rows, awake), and h, (rows,), of some of the `new` rows."""

    @abstractmethod
    def columns(self, wanted: Integers, awake: Integers) -> Floats:
        """Return ``T[wanted][:, awake]``."""

    @abstractmethod
    def capacity(self, awake: int) -> int:
        """Return how many coordinates a path may flip before it is given up."""

    def follow(self, new: Any, request: Request) -> Outcome:
        """Walk the requested paths of the `new` rows, each with as much screening as is safe."""
        paths = np.zeros((*request.sides.shape, state.FIELDS))
        asked = request.sides, request.last_score, request.last_distance, request.enough
        for column, values in enumerate([*asked, request.sway]):
            paths[..., column] = values
        radii, pending, found = request.radius.copy(), np.arange(len(paths)), []
        while len(pending):
            radius = 2 * np.sort(radii[pending])[len(pending) // 2]
            awake, rules, above = self._screen(radius, request.needed)
            rows = pending[radii[pending] <= rules.radius]
            walked = paths[rows]
            walked[..., state.ENOUGH] -= above
            pieces = self._walk(new, rows, walked, awake, rules)
            kept = (walked[..., state.STATUS] != state.STRAYED).all(axis=1)
            paths[rows[kept]], radii[rows] = walked[kept], 2 * radius
            row, side = np.divmod(pieces[:, 0].astype(np.intp), paths.shape[1])
            pieces[:, 0] = rows[row] * paths.shape[1] + side
            found.append(pieces[kept[row]])
            pending = pending[paths[pending, 0, state.STATUS] == state.MOVING]
        exhausted = paths[..., state.STATUS] == state.EXHAUSTED
        distance, count = paths[..., state.DISTANCE], paths[..., state.COUNT]
        return Outcome(request.sides, distance, count, exhausted, np.vstack(found))

    def _screen(self, radius: float, needed: int | None) -> tuple[Integers, state.Rules, int]:
        """Return the coordinates that matter, their rules, and how many others always count."""
        width, first, above = len(self.slack), self.rules.first_scored, 0
        everything = np.arange(width), self.rules._replace(needed=needed or 0), 0
        if width <= _FEW_COORDINATES or not 0 < radius < np.inf:
            return everything
        reach = radius * self.mobility + 2 * self.rules.tie
        matters = self.slack <= reach
        if needed:
            scores = np.abs(self.start[state.POSITION, first:])
            least, most = scores - reach[first:], scores + reach[first:]
            low, high = (np.partition(ends, -needed)[-needed] for ends in (least, most))
            matters[first:] |= (most >= low) & (least <= high)
            above = int(np.count_nonzero((least > high) & ~matters[first:]))
        else:
            matters[first:] = True
        awake = np.flatnonzero(matters)
        if not 0 < len(awake) < 0.7 * width:
            return everything
        pinned = self.rules.last_phase == state.CENTRING and self.inside[~matters].any()
        rules = self.rules._replace(
            switching=int(awake.searchsorted(self.rules.switching)),
            first_scored=int(awake.searchsorted(first)),
            needed=needed - above if needed else 0,
            radius=float(radius),
            last_phase=state.FROZEN if pinned else self.rules.last_phase,
        )
        return awake, rules, above

    def _walk(
        self, new: Any, rows: Integers, paths: Floats, awake: Integers, rules: state.Rules
    ) -> Floats:
        """Walk `paths` in place among the `awake` coordinates, and return the pieces found."""
        from surestat.conformal._paths.walk import advance

        width, sides, found = len(awake), paths.shape[1], []
        size = min(self.capacity(width), rules.switching) + 2
        stored = min(rules.switching, max(size + _PAGE, _STORE_CELLS // width))
        memory = {
            "start": self.start.take(awake, axis=1),
            "thresholds": self.thresholds.take(awake, axis=1),
            "lines": np.empty((8, width)),
            "flipped": np.ones(size, dtype=np.int64),
            "matrix": np.empty((size, size)),
            "inverse": np.empty((size, size)),
            "vectors": np.empty((3, size)),
            "slots": np.full(rules.switching, -1, dtype=np.int64),
            "store": np.empty((stored, width)),
            "found": np.empty((paths.size // 5 + width + 2, 3)),
        }
        for block in blocks(len(rows), max(8, _LINK_CELLS // width)):
            links, leverages = self.links(new, rows[block], awake)
            walk = state.Walk(paths[block].reshape(-1, state.FIELDS), links, leverages, **memory)
            path = 0
            while path < len(walk.paths):
                path, wanted, filled = advance(walk, rules, path)
                found.append(walk.found[:filled] + np.array([block.start * sides, 0, 0]))
                if wanted == state.NEW_INVERSE:
                    used = np.s_[: walk.flipped[0], : walk.flipped[0]]
                    walk.inverse[used] = np.linalg.inv(walk.matrix[used])
                elif wanted != state.NOTHING:
                    self._fetch(walk, wanted, awake)
        return np.vstack(found)

    def _fetch(self, walk: state.Walk, missing: int, awake: Integers) -> None:
        """Store a missing column, and with it those that are likely to be wanted next."""
        used = walk.slots.max() + 1
        if used == len(walk.store):
            in_use = walk.flipped[1 : walk.flipped[0]]
            used = len(in_use)
            walk.store[:used] = walk.store[walk.slots[in_use]]
            walk.slots[:] = -1
            walk.slots[in_use] = np.arange(used)
        absent = np.flatnonzero(walk.slots < 0)
        slack = np.where(absent == missing, -np.inf, self.slack[awake[absent]])
        page = min(_PAGE, len(absent), len(walk.store) - used, 1 + _LINK_CELLS // len(awake))
        wanted = absent[np.argpartition(slack, page - 1)[:page]]
        walk.store[used : used + page] = self.columns(awake[wanted], awake)
        walk.slots[wanted] = np.arange(used, used + page)
