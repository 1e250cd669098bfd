"""How an assessment reads."""

from dataclasses import replace
from typing import Any

import numpy as np

from surestat._core.reporting.summary import Summary, Table
from surestat.lifetest._inference.settings import METHODS
from surestat.lifetest._input.stress import describe
from surestat.lifetest._report.wording import either, other_reading, reading
from surestat.lifetest._results.assessment.findings import Alternative, Findings
from surestat.lifetest._results.estimate import Estimate, Estimates, bound_names, table_numbers
from surestat.lifetest._results.scenario import Scenario
from surestat.lifetest._selection.analysis import Analysis
from surestat.lifetest._selection.gamma import cell_weights


def summarise(
    findings: Findings, fit: Scenario, analysis: Analysis, at_use: bool, most_cells: int
) -> Summary:
    """Say how the table was read, then give the percentile and whatever casts doubt on it."""
    tables = [
        Estimates(_shown(findings)).table("Estimates"),
        _alternatives(findings, analysis),
        _physical(findings, analysis),
        _coefficients(findings, fit),
        _cells(findings, fit, analysis, most_cells),
    ]
    notes = _notes(findings, analysis, at_use)
    return Summary("Life test", _answer(findings, analysis), findings.life.guarantee, tables, notes)


def _answer(findings: Findings, analysis: Analysis) -> str:
    life, test = findings.life, findings.bad_cell_test
    opening = reading(analysis.cells) + (f", but {life.objection}." if life.objection else ".")
    sentences = [opening, life.sentence(), life.extrapolation]
    if analysis.reports_duds:
        sentences.append(f"An estimated {analysis.fitted.model.duds:.2%} are dead from the start.")
    elif analysis.duds_shown:
        sentences.append(
            f"The data suggest that about {analysis.best.with_duds.model.duds:.1%} are duds, dead "
            "from the start. The bounds allow for them, but the estimates do so only with "
            "duds='estimate' (--duds estimate)."
        )
    if test and test.flagged is not None:
        without = findings.without_flagged_cell
        outcome = (
            f"the estimate is {without.life.in_words()}" if without else "there is no estimate"
        )
        sentences.append(
            f"But the cell at {test.description} is at odds with the others, and without it "
            f"{outcome}. Check that cell before relying on either."
        )
    return " ".join(filter(None, [*sentences, other_reading(analysis.cells)]))


def _alternatives(findings: Findings, analysis: Analysis) -> Table:
    best, life = analysis.best.name, findings.life
    auto = analysis.specification.family == "auto"
    named: dict[str, Alternative | None] = {
        f"{best} ({'fits best' if auto else 'this fit'})": findings.families[best]
    }
    if analysis.fitted.gamma:
        named["maximum likelihood"] = findings.maximum_likelihood
    rejected = {f.name for f in analysis.families} - {f.name for f in analysis.retained}
    for name, other in findings.families.items():
        if name != best:
            named[name + " (rejected)" * (name in rejected)] = other
    if findings.bad_cell_test and findings.bad_cell_test.flagged is not None:
        named["without the flagged cell"] = findings.without_flagged_cell
    header = ("fit", "gamma", "estimate", *bound_names(life), "AIC")
    rows = [
        (name, other.gamma, *table_numbers(other.life), other.aic)
        if other
        else (name, None, "none", *[None] * (len(header) - 3))
        for name, other in named.items()
    ]
    return Table(f"How the {life.quantity} moves", header, [] if analysis.no_failures else rows)


def _physical(findings: Findings, analysis: Analysis) -> Table:
    rows = [replace(row, set_by={}) for row in findings.physical_parameters]
    family, at = analysis.fitted.model.family.title, describe(findings.life.at, " at ")
    return Estimates(rows).table(f"Parameters of the {family} fit{at}")


def _coefficients(findings: Findings, fit: Scenario) -> Table:
    likelihood = findings.maximum_likelihood
    columns = {"estimate": fit.params, "std. error": fit.stderr}
    if fit.gamma and likelihood:
        columns["maximum likelihood"] = likelihood.params
    finite = [name for name, value in fit.params.items() if np.isfinite(value)]
    rows = [(name, *(column[name] for column in columns.values())) for name in finite]
    return Table("Coefficients of log scale and log shape", ("parameter", *columns), rows)


def _cells(findings: Findings, fit: Scenario, analysis: Analysis, most: int) -> Table:
    data, test, fitted = analysis.cells, findings.bad_cell_test, analysis.fitted
    statistics = test.statistics if test else np.full(len(data), np.nan)
    shown, title = np.arange(len(data)), "Cells"
    if len(data) > most:
        shown = np.sort(np.argsort(-statistics)[: most // 2])
        title = f"The {len(shown)} most surprising of {len(data):,} cells"
    stresses = zip(data.stresses, data.settings[:, shown].tolist(), strict=False)
    columns: list[tuple[Any, Any]] = [
        (s.name, list(map(s.shown, values))) for s, values in stresses
    ]
    if data.lots is not None and data.lot is not None:
        columns.append((data.lots.name, list(map(data.lots.shown, data.lot[shown]))))
    if data.start is not None:
        columns.append(("from", data.start[shown].round(200)))
    tested, probability = data.tested[shown].astype(int), fitted.in_cells[:, shown]
    columns += [
        (f"{data.time_name}, {data.unit}" if data.unit else data.time_name, data.time[shown]),
        ("tested" if data.one_shot else "at risk" if data.scheduled else "devices", tested),
        ("failed", data.counts[0, shown].astype(int)),
    ]
    if data.scheduled and not analysis.no_failures:
        columns.append(("expected", [float(f"{e:.3g}") for e in tested * probability[0]]))
    if fit.gamma:
        columns.append(("weight", cell_weights(probability, fit.gamma).round(2)))
    if test:
        columns.append(("bad-cell test", statistics[shown].round(2)))
    names, values = zip(*columns, strict=True)
    lists = [v.tolist() if isinstance(v, np.ndarray) else v for v in values]
    return Table(title, list(map(str, names)), list(zip(*lists, strict=True)))


def _notes(findings: Findings, analysis: Analysis, at_use: bool) -> list[str]:
    fitted, reason = analysis.choice
    method = [f"The bounds come from {METHODS[findings.life.method]}."]
    if len(analysis.families) > 1:
        titles = either((family.model.family.title for family in analysis.retained), "and")
        method.append(
            f"The estimates are the {fitted.model.family.title} fit's, and each bound is the most "
            f"cautious that the data allow under {titles} life."
        )
    if not analysis.no_failures:
        method.append(f"Gamma is {fitted.gamma:g}: {reason}.")
    notes = [
        " ".join(method),
        *(f"For the {e.quantity}: {e.remark}" for e in _shown(findings) if e.remark),
    ]
    if analysis.cells.lot is not None:
        notes.append(
            f"Log life differs between lots with a standard deviation of about "
            f"{fitted.lot_sd:.2g}. Percentiles and reliabilities are those of a device from a "
            "new lot."
        )
    beyond = dict.fromkeys(e.quantity for e in findings.estimates if e.extrapolation)
    if len(findings.estimates) > 1 and beyond:
        notes.append(f"Beyond the ages or stresses tested: {either(beyond, 'and')}.")
    if not at_use:
        notes.append("No use condition was given (use=, --use), so this is the mildest one tested.")
    checks = (findings.lack_of_fit, findings.constant_shape_test, findings.bad_cell_test)
    notes.append(" ".join(check.summary().answer for check in checks if check))
    if findings.lack_of_fit and findings.lack_of_fit.pvalue < 0.05:
        notes.append("The model fits these cells poorly, and the bounds assume that it is right.")
    return list(dict.fromkeys(filter(None, notes)))


def _shown(findings: Findings) -> list[Estimate]:
    return [*findings.estimates, *filter(None, (findings.mean, findings.acceleration_factor))]
