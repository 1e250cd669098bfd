import numpy as np
import pytest

from surestat import InputError
from surestat.studies import Experiment, Finding, Lab, Panel, Series, Study, reproduce
from tests.support import check_result


def draw_one(rng):
    return rng.normal()


def test_replicates_do_not_depend_on_the_workers():
    serial = Lab(workers=1).replicate("draws", draw_one, 37)
    assert Lab(workers=2).replicate("draws", lambda rng: rng.normal(), 37) == serial
    assert len(set(serial)) == 37


def test_replicates_depend_on_seed_and_name_but_not_on_their_count():
    draws = Lab().replicate("draws", draw_one, 40)
    assert Lab().replicate("draws", draw_one, 5) == draws[:5]
    assert not set(Lab(seed=1).replicate("draws", draw_one, 40)) & set(draws)
    assert not set(Lab().replicate("other", draw_one, 40)) & set(draws)


@pytest.mark.parametrize(
    "estimate",
    [
        lambda values: Finding.mean("", values),
        lambda values: Finding.rate("", values > 0.5),
        lambda values: Finding.quantile("", values),
        lambda values: Finding.quantile("", values, 0.25),
    ],
)
def test_the_stated_error_is_the_spread_between_studies(estimate):
    findings = [estimate(values) for values in np.random.default_rng(0).normal(size=(600, 200))]
    spread = np.std([finding.value for finding in findings])
    assert np.mean([finding.error for finding in findings]) == pytest.approx(spread, rel=0.1)


@pytest.mark.parametrize(
    ("reference", "relation", "allowances", "agrees"),
    [
        (1.29, "equal", {}, True),
        (1.31, "equal", {}, False),
        (1.31, "equal", {"error": 0.1}, True),
        (1.31, "equal", {"tolerance": 0.02}, True),
        (9.0, "at most", {}, True),
        (0.6, "at most", {}, False),
        (0.6, "at least", {}, True),
        (9.0, "at least", {}, False),
        (np.nan, "equal", {}, False),
    ],
)
def test_agreement(reference, relation, allowances, agrees):
    assert (
        Finding("", 1.0, 0.1).against(reference, "theory", relation, **allowances).agrees is agrees
    )


def test_a_study_counts_and_marks_its_disagreements():
    plain = Finding("level", 0.2, 0.01)
    findings = [plain, plain.against(0.05, "theory", "at most"), plain.against(0.21, "paper")]
    own = Experiment("Code", "", [plain.against(0.2, "ours")])
    series = [Series.of("ours", [1, 2, 3], findings), Series("", [1, 3], [0.2, 0.2], 0.1, "band")]
    experiment = Experiment("Level", "Settings.", findings, [Panel("Level", "x", "y", series, "x")])
    study = Study("toy", "A toy", Lab(), [experiment, own], ["A remark."])
    check_result(study)
    assert "1 of the 2 figures" in study.summary().answer
    assert "1 of 1 whose reference is our own" in study.summary().answer
    assert str(study).count("DIFFERS") == 1
    verdicts = [finding["agrees"] for finding in study.to_dict()["experiments"][0]["findings"]]
    assert verdicts == [None, False, True]


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("ridge", {}, "choose one of"),
        ("conformal", {"seed": -1}, "seed is -1"),
        ("conformal", {"workers": 0}, "workers is 0"),
        ("conformal", {"mnist": "mnist.npz"}, "uses no images"),
    ],
)
def test_bad_options(name, options, message):
    with pytest.raises(InputError, match=message):
        reproduce(name, **options)
