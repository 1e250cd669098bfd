"""Run a study at full size and put it in the docs: ``python -m benchmarks.studies NAME``.

The tables go into the marked section of docs/studies/NAME.md, and one picture for each experiment
into docs/images/. The rest of the page is left as it is.
"""

import time

import cyclopts

from benchmarks.pages import DOCS, describe_machine, markdown_table, write_section
from surestat._core.reporting.summary import format_number
from surestat.studies import Experiment, Study, StudyName, reproduce


def main(name: StudyName, *, workers: int | None = None) -> None:
    """Run a study at full size, and rewrite its figures and pictures in the docs."""
    start = time.perf_counter()
    study = reproduce(name, workers=workers)
    print(study, f"It took {time.perf_counter() - start:.0f} s.", sep="\n\n")
    write_page(study)


def write_page(study: Study) -> None:
    """Rewrite the results on a study's page."""
    parts = [
        study.summary().answer,
        *(
            _section(experiment, f"study-{study.name}-{number}.png")
            for number, experiment in enumerate(study.experiments, start=1)
        ),
        *study.remarks,
        f"These are the results of `surestat reproduce {study.name}`, written here by "
        f"`python -m benchmarks.studies {study.name}` on {describe_machine()}.",
    ]
    write_section(DOCS / "studies" / f"{study.name}.md", "results", "\n\n".join(parts))


def _section(experiment: Experiment, picture: str) -> str:
    parts = [f"### {experiment.title}", experiment.description]
    if experiment.panels:
        experiment.plot().savefig(DOCS / "images" / picture, dpi=72)
        parts.append(f"![{experiment.title}](../images/{picture})")
    if experiment.findings:
        table = experiment.table()
        parts.append(markdown_table(table.header, ([*map(_cell, row)] for row in table.rows)))
    return "\n\n".join(filter(None, parts))


def _cell(value: str | float | None) -> str:
    if value is None:
        return ""
    return value if isinstance(value, str) else format_number(value)


if __name__ == "__main__":
    cyclopts.run(main)
