import json

import pytest

from surestat import lifetest

LINE = (
    "plan --times 200,400,800 --stress celsius:arrhenius-C --levels celsius=100,125,150 "
    "--use celsius=60 --shape 2 --life B50=300@celsius=150 --life B10=1000@celsius=100"
)


def test_the_plan_is_that_of_the_library(run):
    expected = lifetest.plan(
        times=[200, 400, 800],
        stress={"celsius": "arrhenius-C"},
        levels={"celsius": [100, 125, 150]},
        use={"celsius": 60},
        shape=2,
        lives=[(0.5, 300, {"celsius": 150}), (0.1, 1000, {"celsius": 100})],
        devices=120,
        rng=0,
    )
    assert json.loads(run(f"{LINE} --devices 120 --json").out) == expected.to_dict()


def test_demonstrations(run):
    assert run("plan --demonstrate 0.99").out.startswith("If all 299 devices survive")
    shown = json.loads(run("plan --survived 10 --missions 2 --shape 3 --level 0.9 --json").out)
    assert shown["reliability"] == pytest.approx(0.1 ** (1 / 80))
    options = "--failures 2 --missions 2 --shape 3 --family lognormal --json"
    same = {"devices": 12, "failures": 2, "missions": 2, "shape": 3, "family": "lognormal"}
    expected = lifetest.demonstrate(**same).to_dict()
    assert json.loads(run(f"plan --survived 10 {options}").out) == expected


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("plan", "Give --times"),
        ("plan --survived 58.6", "whole number"),
        (f"{LINE} --devices 58.6", "whole number"),
        (LINE, "either devices"),
        (f"{LINE} --devices 50 --life 300", "write it like B50"),
        (f"{LINE} --survived 50", "takes only"),
        ("plan --times 1,soon --life B10=5 --shape 2 --devices 50", "'soon'"),
    ],
)
def test_bad_input_exits_with_one_message(run, line, message):
    done = run(line)
    assert (done.status, done.out) == (2, "")
    assert message in done.err
