import json
from pathlib import Path
from typing import get_args

import pytest

from surestat.studies import StudyName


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
    assert sum(finding["agrees"] for finding in referenced) > len(referenced) / 2
    assert any(each["panels"] for each in study["experiments"])
    assert "figures that have a reference" in Path("study.html").read_text(encoding="utf-8")


def test_an_unknown_study_is_refused(run):
    done = run("reproduce ridge")
    assert done.status == 2
    assert "conformal" in done.err
