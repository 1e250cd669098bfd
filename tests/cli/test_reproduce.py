import json
from pathlib import Path
from typing import get_args

import pytest

from surestat.conformal import ConformalRidge
from surestat.studies import Lab, StudyName
from surestat.studies.conformal._ridge import ridge_against_rows


@pytest.mark.parametrize("name", get_args(StudyName))
def test_every_quick_study_gives_referenced_figures_and_a_report(run, name):
    done = run(f"reproduce {name} --quick --json --report study.html")
    assert (done.status, done.err) == (0, "")
    study = json.loads(done.out)
    assert (study["name"], study["quick"], study["guarantee"]["kind"]) == (name, True, "none")
    findings = [finding for each in study["experiments"] for finding in each["findings"]]
    assert all(finding["value"] is not None for finding in findings)
    referenced = [finding for finding in findings if finding["reference"] is not None]
    assert {finding["source"] for finding in referenced} <= {"paper", "theory", "ours"}
    assert len(referenced) > 10
    assert [finding["quantity"] for finding in referenced if not finding["agrees"]] == []
    assert any(each["panels"] for each in study["experiments"])
    assert "figures that have a reference" in Path("study.html").read_text(encoding="utf-8")


def test_a_quick_study_catches_sets_that_cover_too_little(monkeypatch):
    intervals = ConformalRidge.predict_interval
    monkeypatch.setattr(
        ConformalRidge,
        "predict_interval",
        lambda self, X, *_, **__: intervals(self, X, confidence_level=0.85),
    )
    findings = ridge_against_rows(Lab(quick=True)).findings
    assert any(finding.agrees is False for finding in findings)


def test_an_unknown_study_is_refused(run):
    done = run("reproduce ridge")
    assert done.status == 2
    assert "conformal" in done.err
