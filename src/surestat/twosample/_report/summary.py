"""The default test's result in words."""

from collections import Counter
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from surestat._core.checks import listing
from surestat._core.reporting.guarantee import Guarantee
from surestat._core.reporting.summary import Summary, Table, format_number
from surestat.twosample._omnibus.findings.columns import ColumnChange
from surestat.twosample._omnibus.findings.faults import Faults
from surestat.twosample._omnibus.findings.faults.rules import as_text
from surestat.twosample._omnibus.findings.pairs import MOST_COLUMNS, PairChange
from surestat.twosample._report.design import Design
from surestat.twosample._report.measures import (
    DISTANCE,
    round_down,
    round_up,
    two_digits,
    typical_values,
    write_interval,
)

MOST_LISTED = 60
_MOST_PAIRS = 10
_MOST_SUSPECTS = 10
_LONGEST_CELL = 30
_MOST_UNNAMED = 12
_NEAREST = 2


@dataclass(frozen=True)
class Facts:
    """What a summary shows, named as on `Comparison`.

    `leaked_rows` counts the shared rows, unless chance explains them. `only_rows_differ` says
    that the test on rows rejects where that on blocks does not.
    """

    pvalue: float
    row_pvalue: float | None
    only_rows_differ: bool
    significance_level: float
    n_resamples: int
    names: tuple[str, str]
    rows: tuple[int, int]
    rows_used: tuple[int, int]
    leaked_rows: int
    design: Design
    faults: Faults
    warnings: tuple[str, ...]
    guarantee: Guarantee
    changed_share: float
    columns: dict[Hashable, ColumnChange]
    changed_columns: list[ColumnChange]
    changed_pairs: list[PairChange]

    @property
    def differ(self) -> bool:
        """Whether the overall test rejects."""
        return self.pvalue <= self.significance_level

    @property
    def too_few_units(self) -> bool:
        """Whether no column could be named, however much it changed."""
        return self.design.smallest_pvalue * len(self.columns) > self.significance_level

    @property
    def sizes_only(self) -> bool:
        """Whether to list the largest distances, since the test may have lacked the units."""
        doubtful = self.too_few_units or self.only_rows_differ or bool(self.design.drifting)
        return doubtful and not self.changed_columns

    def shown_columns(self) -> list[ColumnChange]:
        """Return the changed columns or, if there is none, those with the largest distances."""
        by_size = sorted(self.columns.values(), key=lambda column: -column.distance)
        unnamed = by_size[: _MOST_UNNAMED if self.sizes_only else _NEAREST]
        most = _NEAREST if self.faults.is_embedding else MOST_LISTED
        return self.changed_columns[:most] or unnamed


def describe_briefly(facts: Facts) -> str:
    """Say in a few words what was found in a batch in which no column is named."""
    if facts.faults.suspects and not facts.differ:
        return f"not shown, but see {_faults_in_brief(facts.faults)}"
    if facts.too_few_units:
        most, units = facts.shown_columns()[0], facts.design.permuted
        return f"too few {units} to name a column; largest: {most.name} ({most.distance:.2g})"
    if facts.faults.segments or facts.faults.suspects:
        return _faults_in_brief(facts.faults)
    if facts.changed_pairs:
        return "dependence of {} and {}".format(*facts.changed_pairs[0].columns)
    return "no single column" if facts.differ else ""


def summarise(facts: Facts) -> Summary:
    """Lead with the verdict and the warnings, then list what changed, the largest first."""
    # The columns of an embedding mean nothing alone, and example rows take their place.
    by_column = not facts.faults.is_embedding
    columns, pairs = [_column_table(facts)] * by_column, [_pair_table(facts)] * by_column
    return Summary(
        "Comparison of {} and {}".format(*facts.names),
        _answer(facts),
        facts.guarantee,
        [*columns, _segment_table(facts), _suspect_table(facts), *pairs],
        list(_notes(facts)),
        warnings=[*facts.warnings, *_leak(facts)],
    )


def _answer(facts: Facts) -> str:
    verdict, design = _verdict(facts), facts.design
    if design.drifting:
        return f"No guarantee holds: {design.drift()}. At face value: {verdict}"
    if facts.only_rows_differ:
        return (
            f"{verdict} That allows for the rows' time order; taken as independent, they would "
            f"give p = {facts.row_pvalue:.3g}."
        )
    return verdict


def _verdict(facts: Facts) -> str:
    design, p = facts.design, f"(p = {facts.pvalue:.3g})"
    if design.smallest_pvalue > facts.significance_level:
        return f"With only {design}, no difference can be shown {p}; more rows are needed."
    lack = f"{design} are too few to name a column"
    if not facts.differ:
        return f"No difference was found between the samples {p}" + (
            f", and {lack}." if facts.too_few_units else "."
        )
    columns, pairs = facts.changed_columns, facts.changed_pairs
    faults = facts.faults
    if faults.is_embedding and faults.suspects:
        found = "the example rows show how"
    elif columns:
        named = listing((column.name for column in columns), most=3)
        found = f"column{'s' * (len(columns) > 1)} {named} changed"
    elif facts.too_few_units:
        found = lack
    elif faults.segments or faults.suspects:
        found = f"see {_faults_in_brief(faults)}"
    elif pairs:
        found = f"the dependence between {listing(pairs[0].columns)} changed"
    else:
        found = "no single column accounts for it"
    if design.permuted == "pairs" and not facts.changed_share:
        return f"The two halves of the pairs are not exchangeable {p}: {found}."
    also = columns and faults.segments and not faults.is_embedding
    return f"The samples differ {p}: {found}." + (
        f" See also {_faults_in_brief(faults)}." if also else ""
    )


def _column_table(facts: Facts) -> Table:
    listed = facts.shown_columns() if facts.changed_columns or facts.sizes_only else []
    title = _title("Changed columns", "largest", listed, facts.changed_columns)
    return Table(
        "Largest distances, none of them shown to be a change" if facts.sizes_only else title,
        ("column", "distance", "bounds", "adjusted p", "change", "measure", *facts.names),
        [
            (
                str(column.name),
                two_digits(column.distance),
                write_interval(column),
                two_digits(column.pvalue),
                ", ".join(column.how) or "-",
                *typical_values(column),
            )
            for column in listed
        ],
    )


def _faults_in_brief(faults: Faults) -> str:
    if faults.segments:
        return f"the segment {str(faults.segments[0])!r}"
    count = len(faults.suspects)
    ((column, _),) = Counter(suspect.column for suspect in faults.suspects).most_common(1)
    where = "" if column is None else f", mostly in {column!r}"
    return f"{count:,} suspect row{'s' * (count > 1)}{where}"


def _segment_table(facts: Facts) -> Table:
    return Table(
        "Segments",
        ("rule and column", "share of rows", "change"),
        [(str(s), f"{s.share:.1%}", s.change) for s in facts.faults.segments],
    )


def _suspect_table(facts: Facts) -> Table:
    suspects = facts.faults.suspects
    listed = suspects[:_MOST_SUSPECTS]
    noun = "Example rows" if facts.faults.is_embedding else "Suspect rows"
    if not facts.differ:
        noun = "Extreme rows, too close in time for the test to judge"
    rows = [
        (
            facts.names[s.sample],
            s.row,
            *(
                None if s.column is None else own
                for own in (str(s.column), _cell(s.value), _expected(s.expected))
            ),
            s.reason,
        )
        for s in listed
    ]
    header = ("table", "row index", "column", "value", "expected", "why")
    kept = [j for j in range(len(header)) if any(row[j] is not None for row in rows)]
    return Table(
        _title(noun, "clearest", listed, suspects),
        [header[j] for j in kept],
        [[row[j] for j in kept] for row in rows],
    )


def _expected(value: Any) -> str:
    if isinstance(value, float):
        return format_number(value)
    return "-" if value is None else _cell(value)


def _cell(value: Any) -> str:
    return "(missing)" if value is None else as_text(value)[:_LONGEST_CELL]


def _pair_table(facts: Facts) -> Table:
    listed = facts.changed_pairs[:_MOST_PAIRS]
    return Table(
        _title("Changed dependence", "clearest", listed, facts.changed_pairs),
        ("column", "with", "adjusted p", "measure", *facts.names),
        [
            (
                *pair.labels(),
                two_digits(pair.pvalue),
                pair.measure,
                *(round(value, 3) for value in pair.correlation),
            )
            for pair in listed
        ],
    )


def _leak(facts: Facts) -> Iterator[str]:
    if shared := facts.leaked_rows:
        (x, y), rows = facts.names, facts.rows[1]
        yield (
            f"The tables share rows: {shared:,} of the {rows:,} in {y} ({shared / rows:.1%}) "
            f"{'is' if shared == 1 else 'are'} also in {x}. In a train and test split that is "
            "leakage. It can hide a difference; one that is found also holds with each shared row "
            "left in one table only."
        )


def _notes(facts: Facts) -> Iterator[str]:
    yield _sizes(facts)
    (x, y), (x_used, y_used), columns = facts.rows, facts.rows_used, len(facts.columns)
    used = f", of which {x_used:,} and {y_used:,} were tested" * (facts.rows != facts.rows_used)
    units = f" of {facts.design}" * (facts.design.permuted != "rows")
    yield (
        f"{x:,} and {y:,} rows{used}; {columns:,} column{'s' * (columns > 1)}; "
        f"{facts.n_resamples:,} permutations{units}."
    )
    if columns > MOST_COLUMNS:
        yield f"Pairs of columns are tested only in tables of up to {MOST_COLUMNS} columns."


def _sizes(facts: Facts) -> str:
    """Say how much changed at least, and how far the columns that are not named can have moved."""
    claims = []
    if facts.changed_share:
        claims.append(f"at least {100 * round_down(facts.changed_share):.3g}% of the rows changed")
    most = max((c.distance_interval[1] for c in facts.columns.values() if not c.how), default=1)
    if most < 1:
        other = "other " * bool(facts.changed_columns)
        claims.append(f"no {other}column moved by more than {round_up(most):g}")
    if not claims or facts.design.drifting:
        return DISTANCE
    confidence = f"{100 * (1 - facts.significance_level):.6g}%"
    return f"With {confidence} confidence, {', and '.join(claims)}. {DISTANCE}"


def _title(title: str, first: str, listed: Sequence[object], found: Sequence[object]) -> str:
    return title + f" (the {first} {len(listed)} of {len(found):,})" * (len(found) > len(listed))
