"""The result of a study: its experiments, each with a table of findings and some plots."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from surestat._core.reporting.guarantee import Guarantee
from surestat._core.reporting.result import Result
from surestat._core.reporting.summary import Summary, Table, format_number
from surestat.studies._finding import Finding
from surestat.studies._lab import Lab
from surestat.studies._panel import Panel, draw

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_HEADER = ("quantity", "value", "error", "reference", "source", "verdict")


@dataclass(frozen=True)
class Experiment:
    """One experiment. `description` gives its settings and its number of replicates."""

    title: str
    description: str
    findings: Sequence[Finding]
    panels: Sequence[Panel] = ()

    def table(self) -> Table:
        """Return the findings, one to a row."""
        return Table(self.title, _HEADER, [_row(finding) for finding in self.findings])

    def plot(self) -> "Figure":
        """Draw this experiment's panels."""
        return draw(self.panels)


@dataclass(frozen=True, eq=False, repr=False)
class Study(Result):
    """A paper's experiments, rerun. `remarks` say where the study departs from the paper."""

    name: str
    title: str
    _lab: Lab
    experiments: Sequence[Experiment]
    remarks: Sequence[str] = ()

    _derived = ("quick", "seed", "guarantee")

    @property
    def quick(self) -> bool:
        """Whether the study ran at its small size."""
        return self._lab.quick

    @property
    def seed(self) -> int:
        """The seed of all its random numbers."""
        return self._lab.seed

    @property
    def guarantee(self) -> Guarantee:
        """A simulation proves nothing; this says how to read one."""
        caution = " A quick run has too few replicates to judge by." if self.quick else ""
        return Guarantee(
            "none",
            "These are simulations, and each error is one Monte Carlo standard error. A figure "
            "agrees if it lies within three standard errors, its reference's included, plus any "
            f"stated tolerance; a few in a thousand differ by chance.{caution}",
        )

    @property
    def findings(self) -> list[Finding]:
        """The findings of all the experiments."""
        return [finding for experiment in self.experiments for finding in experiment.findings]

    def summary(self) -> Summary:
        """Return the tally of agreements, a table for each experiment, and the remarks."""
        outside = [f.agrees for f in self.findings if f.source in ("paper", "theory")]
        own = [f.agrees for f in self.findings if f.source == "ours"]
        answer = (
            f"{self.title}: {outside.count(True)} of the {len(outside)} figures that have a "
            "reference in the paper or in theory agree with it "
            f"({'quick run' if self.quick else 'full size'}, seed {self.seed})."
        )
        if own:
            answer += (
                f" So do {own.count(True)} of {len(own)} whose reference is our own, which check "
                "the code and not the paper."
            )
        tables = [experiment.table() for experiment in self.experiments]
        settings = [f"{e.title}. {e.description}" for e in self.experiments if e.description]
        return Summary(self.title, answer, self.guarantee, tables, [*settings, *self.remarks])

    def plot(self) -> "Figure":
        """Draw the panels of all the experiments."""
        return draw([panel for experiment in self.experiments for panel in experiment.panels])


def _row(finding: Finding) -> list[Any]:
    error = float(f"{finding.error:.2g}") or None
    verdict = {True: "agrees", False: "DIFFERS", None: None}[finding.agrees]
    return [finding.quantity, finding.value, error, _reference(finding), finding.source, verdict]


def _reference(finding: Finding) -> str | None:
    if finding.reference is None:
        return None
    words = [
        "" if finding.relation == "equal" else finding.relation,
        format_number(finding.reference),
        f"(error {finding.reference_error:.2g})" if finding.reference_error else "",
        f"(tolerance {finding.tolerance:.2g})" if finding.tolerance else "",
    ]
    return " ".join(filter(None, words))
