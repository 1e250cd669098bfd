"""How an assessment reads."""

from typing import Any

import numpy as np

from surestat._core.reporting.summary import Summary, Table
from surestat.lifetest._inference.analysis import Analysis
from surestat.lifetest._inference.bounds import METHODS
from surestat.lifetest._report.wording import written
from surestat.lifetest._results.estimate import Estimate
from surestat.lifetest._results.findings import Alternative, Findings
from surestat.lifetest._results.scenario import Scenario

_MOST_CELLS = 20


def summarise(assessment: Findings, fit: Scenario, analysis: Analysis, *, at_use: bool) -> Summary:
    """Lead with the percentile, and with its value without a flagged cell if there is one."""
    answer, test = assessment.life.sentence(), assessment.bad_cell_test
    if test and test.flagged is not None:
        without = assessment.without_flagged_cell
        outcome = (
            f"the estimate is {without.life.in_words()}" if without else "there is no estimate"
        )
        answer += (
            f" But the cell at {test.description} is at odds with the others, and without it "
            f"{outcome}. Check that cell before relying on either."
        )
    tables = [
        _estimates(assessment),
        _alternatives(assessment, fit),
        _parameters(assessment, fit),
        _cells(assessment, fit, analysis),
    ]
    return Summary(
        "Life test", answer, assessment.life.guarantee, tables, _notes(assessment, analysis, at_use)
    )


def _estimates(assessment: Findings) -> Table:
    header = ("quantity", "estimate", *_bound_names(assessment.life))
    return Table("Estimates", header, [(e.quantity, *_numbers(e)) for e in _shown(assessment)])


def _alternatives(assessment: Findings, fit: Scenario) -> Table:
    life = assessment.life
    named: dict[str, Alternative | None] = {
        f"{fit.family} (this fit)": assessment.families[fit.family]
    }
    if fit.gamma:
        named["maximum likelihood"] = assessment.maximum_likelihood
    if assessment.bad_cell_test and assessment.bad_cell_test.flagged is not None:
        named["without the flagged cell"] = assessment.without_flagged_cell
    named |= {
        family: other for family, other in assessment.families.items() if family != fit.family
    }
    header = ("fit", "gamma", "estimate", *_bound_names(life), "AIC")
    rows = [
        (name, other.gamma, *_numbers(other.life), other.aic)
        if other
        else (name, None, "none", *[None] * (len(header) - 3))
        for name, other in named.items()
    ]
    return Table(f"How the {life.quantity} moves", header, rows)


def _parameters(assessment: Findings, fit: Scenario) -> Table:
    likelihood = assessment.maximum_likelihood
    columns = {"estimate": fit.params, "std. error": fit.stderr}
    if fit.gamma and likelihood:
        columns["maximum likelihood"] = likelihood.params
    rows = [(name, *(column[name] for column in columns.values())) for name in fit.params]
    return Table("Coefficients of log scale and log shape", ("parameter", *columns), rows)


def _cells(assessment: Findings, fit: Scenario, analysis: Analysis) -> Table:
    test = assessment.bad_cell_test
    cells, count = fit.cells, len(fit.cells.time)
    falls = test.statistics if test else np.full(count, np.nan)
    shown, title = np.arange(count), "Cells"
    if count > _MOST_CELLS:
        shown = np.sort(np.argsort(-falls)[: _MOST_CELLS // 2])
        title = f"The {len(shown)} most surprising of {count:,} cells"
    columns: list[Any] = [*cells.stress.values(), cells.time, cells.tested, cells.failed]
    rows = [
        [
            *(column[i] for column in columns),
            float(f"{cells.tested[i] * cells.probability[i]:.3g}"),
            round(cells.weight[i], 2),
            round(falls[i], 2),
        ]
        for i in shown
    ]
    names = map(str, [*cells.stress, analysis.cells.time_name])
    return Table(title, (*names, "tested", "failed", "expected", "weight", "bad-cell test"), rows)


def _notes(assessment: Findings, analysis: Analysis, at_use: bool) -> list[str]:
    cells = analysis.cells
    notes = [
        f"{cells.counts[0].sum():,.0f} of {cells.counts.sum():,.0f} devices failed, in "
        f"{len(cells):,} cells. Gamma is {analysis.fitted.gamma:g}: {analysis.gamma_reason}. "
        f"The bounds come from {METHODS[assessment.life.method]}.",
        *(f"For the {e.quantity}: {e.remark}" for e in _shown(assessment) if e.remark),
    ]
    if not at_use:
        notes.append("No use condition was given (use=, --use), so this is the mildest one tested.")
    checks = (assessment.lack_of_fit, assessment.constant_shape_test, assessment.bad_cell_test)
    notes.append(" ".join(check.summary().answer for check in checks if check))
    if assessment.lack_of_fit and assessment.lack_of_fit.pvalue < 0.05:
        notes.append("The model fits these cells poorly, and the bounds assume that it is right.")
    return [note for note in notes if note]


def _shown(assessment: Findings) -> list[Estimate]:
    others = (assessment.reliability, assessment.mean, assessment.acceleration_factor)
    return [assessment.life, *filter(None, others)]


def _bound_names(estimate: Estimate) -> list[str]:
    sides = ("lower", "upper") if estimate.side == "two-sided" else (estimate.side,)
    return [f"{100 * estimate.confidence_level:g}% {side}" for side in sides]


def _numbers(estimate: Estimate) -> list[Any]:
    bounds = {"lower": [estimate.low], "upper": [estimate.high]}
    numbers = [estimate.value, *bounds.get(estimate.side, [estimate.low, estimate.high])]
    return [written(number) if 0.99 < number < 1 else number for number in numbers]
