"""The rows and segments behind a finding. They describe it; the test has already decided."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from surestat._core.types import Integers
from surestat.twosample._input.sample import Sample
from surestat.twosample._omnibus.features.fitting import Features
from surestat.twosample._omnibus.findings.faults.cells import Suspect, describe_suspects
from surestat.twosample._omnibus.findings.faults.examples import example_rows, is_embedding
from surestat.twosample._omnibus.findings.faults.rules import Rules, Segment
from surestat.twosample._omnibus.findings.faults.segments import (
    segments_of_suspects,
    shifted_segments,
)
from surestat.twosample._omnibus.findings.faults.suspects import find_suspects, flag_rows
from surestat.twosample._omnibus.procedure import Outcome

__all__ = ["Faults", "Segment", "Suspect", "find_extremes", "find_faults"]


_SEPARATED = 0.5


@dataclass(frozen=True)
class Faults:
    """The suspect rows, most suspect first, and the segments that changed.

    `is_embedding` says that the columns mean nothing alone, so that the rows are examples.
    """

    suspects: list[Suspect] = field(default_factory=list)
    segments: list[Segment] = field(default_factory=list)
    is_embedding: bool = False

    @property
    def rows(self) -> tuple[Integers, Integers]:
        """The positions of the suspect rows in x and in y."""
        x, y = ([s.row for s in self.suspects if s.sample == side] for side in range(2))
        return np.array(x, int), np.array(y, int)


@np.errstate(over="ignore", invalid="ignore")  # A column may span the whole range of floats.
def find_faults(features: Features, outcome: Outcome, samples: Sequence[Sample]) -> Faults:
    """Say which rows and segments made the samples differ."""
    embedded, x_rows = is_embedding(features.fitted.columns), samples[0].rows
    separating = _separating_variables(features, outcome)
    passed_over = [s for s in features.of_rows.surprise.thresholds if s.variable in separating]
    flagged = find_suspects(features, outcome, samples, passed_over, gross_only=embedded)
    if embedded:
        suspects, _ = describe_suspects(features, flagged, x_rows)
        listed = {(suspect.sample, suspect.row) for suspect in suspects}
        examples = [s for s in example_rows(features, x_rows) if (s.sample, s.row) not in listed]
        return Faults(suspects + examples, is_embedding=True)

    rules = Rules(features, separating)
    shifts = shifted_segments(rules, outcome, x_rows, whole_only=len(flagged.rows) > 0)
    # A segment that moved as a whole is more than its few most surprising rows.
    if shifts and len(flagged.rows) <= shifts[0].is_whole * len(shifts[0].rows) // 4:
        flagged = flag_rows(samples, shifts[0].rows, shifts[0].variable)
        suspects, _ = describe_suspects(features, flagged, x_rows)
        return Faults(suspects, [shift.segment for shift in shifts])
    suspects, odd = describe_suspects(features, flagged, x_rows)
    # Where only some of a segment's rows are wrong, those rows give the better rule.
    whole = [shift.variable for shift in shifts if shift.is_whole]
    segments = {shift.variable: shift.segment for shift in shifts}
    segments |= segments_of_suspects(rules, flagged, odd, whole)
    return Faults(suspects, list(segments.values()))


@np.errstate(over="ignore", invalid="ignore")
def find_extremes(features: Features, by_rows: Outcome, samples: Sequence[Sample]) -> Faults:
    """List the gross outliers that lie in one sample, though too close in time to be a finding.

    To the test on blocks a burst of wrong rows is one event, which any series might have.
    """
    separating = _separating_variables(features, by_rows)
    scores = features.of_rows.surprise.thresholds
    passed_over = [s for s in scores if s.reason not in ("high", "low") or s.variable in separating]
    flagged = find_suspects(features, by_rows, samples, passed_over, gross_only=True)
    return Faults(describe_suspects(features, flagged, samples[0].rows)[0])


def _separating_variables(features: Features, outcome: Outcome) -> list[int]:
    """Return the variables that changed so much that they nearly tell a row's sample.

    Their change is a column's finding. Any tail of theirs is one-sided, and picks out no fault.
    """
    encoding, (x, y) = features.encoding, outcome.profiles
    numbers, text = (
        a / a.sum(axis=1, keepdims=True) - b / b.sum(axis=1, keepdims=True)
        for a, b in ((x.counts, y.counts), (x.levels, y.levels))
    )
    positions = [*encoding.numbers.positions, *(c.position for c in encoding.categories)]
    distances = np.r_[np.abs(numbers.cumsum(axis=1)).max(axis=1), np.abs(text).sum(axis=1) / 2]
    far = set(np.compress(distances > _SEPARATED, positions))
    variables = features.of_rows.surprise.variables
    return [j for j, variable in enumerate(variables) if variable.position in far]
