"""The arrays that Python and the compiled walk share. `tableau` explains their meaning."""

from typing import NamedTuple

from surestat._core.types import Floats, Integers

# How a path stands. CENTRING and FROZEN are the two last stretches of a bounded loss.
MOVING, CENTRING, FROZEN, ENDED, LEFT_RADIUS, STEP_LIMIT = range(6)
# The columns of `Walk.paths`: what is asked of a path, then how far it has come.
SIDE, LAST_SCORE, LAST_DISTANCE, STOP_COUNT, DIRECT_EFFECT = range(5)
SCORE, DISTANCE, COUNT, STEPS, INVERTED_AT, STATUS, FIELDS = range(5, 12)
# What a paused walk wants, unless it is the column of some coordinate.
NOTHING, NEW_INVERSE = -1, -2
# The rows of `Walk.lines`, each with one entry per coordinate.
POSITION, FLOOR, CEILING, HAT_ENTRY, VELOCITY, EXITS, RETURNS, SCRATCH = range(8)
# The rows of `Walk.vectors`, each with one entry per flipped coordinate.
GIVEN, SOLVED, ERROR = range(3)


class Rules(NamedTuple):
    """The numbers that all paths of one walk have in common."""

    switching: int  # Coordinates before this one have thresholds.
    first_scored: int  # Coordinates from this one on are ranked.
    needed: int  # So many scores at least as large as its own make a candidate a member.
    tie: float  # Scores this close are equal.
    radius: float  # Screening is safe while the fit has moved less than this.
    last_phase: int  # ENDED, or the phase that follows the last score.
    most_steps: int


class Walk(NamedTuple):
    """The paths of some new rows, and the working memory of the one that is under way."""

    paths: Floats  # (paths, FIELDS); those of a row are adjacent
    hat_rows: Floats  # (rows, coordinates)
    leverages: Floats  # (rows,)
    start: Floats  # (3, coordinates): position, floor and ceiling at the training fit
    thresholds: Floats  # (2, coordinates)
    lines: Floats  # (8, coordinates)
    flipped: Integers  # The number of unknowns, then the flipped coordinates
    matrix: Floats  # The tableau among the new row and the flipped coordinates
    inverse: Floats
    vectors: Floats  # (3, capacity)
    slots: Integers  # Which row of `store` holds a coordinate's column of the tableau, or -1
    store: Floats
    found: Floats  # (room, 3): the path, and the distances between which all are members
