import json
from pathlib import Path

import polars as pl
import pytest

from surestat import lifetest
from tests.lifetest.cases import IGNITERS
from tests.lifetest.input.test_reading import DEVICES
from tests.support import data_file

COLUMNS = "--time time --failed failed --stress kelvin:arrhenius-K"
LINE = f"lifetest cells.csv {COLUMNS} --tested tested"


@pytest.fixture(autouse=True)
def cells(run):
    pl.DataFrame(IGNITERS).write_csv("cells.csv")


def test_the_summary_leads_with_the_bound_and_the_report_has_the_plots(run):
    done = run(f"{LINE} --use kelvin=298.15 --report page.html")
    assert (done.status, done.err) == (0, "")
    assert " ".join(done.out.split()).startswith(
        "Read as one-shot data (48 of 90 devices failed, each inspected once). At kelvin = 298.15, "
        "the B10 life is 8.509, and with 95% confidence at least 1.79."
    )
    assert any(tag in Path("page.html").read_text() for tag in ("<img", "<svg"))


def test_json_holds_the_fit_and_the_options_arrive(run):
    options = (
        "--gamma 0.5 --shape 2 --family weibull --percent 1 --mission 5 --level 0.9 --method wald"
    )
    printed = json.loads(run(f"{LINE} --use KELVIN=300 {options} --json").out)
    fit = lifetest.fit(
        IGNITERS, stress={"kelvin": "arrhenius-K"}, gamma=0.5, shape=2, family="weibull"
    )
    assert [printed[key] for key in ("params", "stderr", "loglik")] == [
        fit.params,
        fit.stderr,
        fit.loglik,
    ]
    bounds = {"at": {"kelvin": 300}, "confidence_level": 0.9, "method": "wald"}
    assert printed["life"] == fit.quantile(0.01, **bounds).to_dict()
    assert printed["reliability"]["low"] == fit.reliability(5, **bounds).low
    assert printed["life"]["high"] == "inf"


def test_devices_in_a_text_file_or_a_parquet_folder_give_the_same_answer(run):
    devices = pl.DataFrame(DEVICES).with_columns(
        failed=pl.when("failed").then(pl.lit("FAIL")).otherwise(pl.lit("Pass"))
    )
    devices.rename(str.upper).write_csv("devices.csv", separator=";")
    Path("parts").mkdir()
    for i, part in enumerate(devices.iter_slices(25)):
        part.write_parquet(f"parts/{i}.parquet")
    expected = run(f"{LINE} --json").out
    assert run(f"lifetest devices.csv {COLUMNS} --observed one-shot --json").out == expected
    assert run(f"lifetest parts {COLUMNS} --observed one-shot --json").out == expected


@pytest.mark.parametrize(
    ("levels", "use"), [([1, 2, 3], "2"), (["yes", "no", "no"], "no"), (["007", "A", "B"], "007")]
)
def test_categories_are_named_as_in_the_file(run, levels, use):
    pl.DataFrame(IGNITERS | {"lot": [level for level in levels for _ in range(3)]}).write_csv(
        "lots.csv"
    )
    done = run(
        "lifetest lots.csv --time time --failed failed --tested tested "
        f"--stress lot:category --use lot={use}"
    )
    assert f"At lot = {use}," in done.out


@pytest.mark.parametrize(
    ("line", "message"),
    [
        (f"lifetest cells.csv {COLUMNS} --tested none", "--observed exact"),
        (f"{LINE} --mission 8,000", "one number or a list"),
        (f"{LINE} --mission 5days", "plain numbers"),
        (f"{LINE} --percent 10,100", "between 0 and 100"),
        (f"{LINE} --fixed kelvin=-1", "activation energy"),
        (f"{LINE} --stress kelvin", "write it like"),
        (f"{LINE} --use kelvin=warm", "absolute zero"),
        (f"{LINE} --use volts=3", "no column 'volts'"),
        (f"{LINE} --gamma much", "'auto', 'tuned'"),
    ],
)
def test_bad_input_exits_with_one_message(run, line, message):
    done = run(line)
    assert (done.status, done.out, done.err.count("\n")) == (2, "", 1)
    assert message in done.err


def test_no_estimate_prints_no_numbers(run):
    pl.DataFrame(IGNITERS | {"failed": [0] * 9}).write_csv("cells.csv")
    done = run(LINE)
    assert (done.status, done.out) == (2, "")
    assert "no failures" in done.err


def test_a_column_called_tested_counts_the_devices(run):
    assert run(f"lifetest cells.csv {COLUMNS} --json").out == run(f"{LINE} --json").out


@pytest.mark.parametrize(
    ("name", "options", "life"),
    [
        ("bearing_cage", "--observed exact", 3903),
        ("bearing_cage", "--count count", 3903),
        ("cracks_cumulative", "--observed cumulative", 479),
        ("ic_device", "--stress celsius:arrhenius-C --use celsius=250", 1745),
    ],
)
def test_each_kind_of_observation(run, name, options, life):
    path = data_file(f"lifetest/{name}.csv")
    done = run(f"lifetest {path} {options} --family weibull --gamma 0 --json")
    assert json.loads(done.out)["life"]["value"] == pytest.approx(life, abs=1)


def test_lists_give_a_table(run):
    printed = json.loads(run(f"{LINE} --use kelvin=298,303 --percent 1,10 --mission 5 --json").out)
    repeated = "--use kelvin=298 --use KELVIN=303 --percent 1 --percent 10 --mission 5 --json"
    assert json.loads(run(f"{LINE} {repeated}").out) == printed
    rows = printed["estimates"]["rows"]
    assert [row["at"]["kelvin"] for row in rows] == [298] * 3 + [303] * 3
    fit = lifetest.fit(IGNITERS, stress={"kelvin": "arrhenius-K"})
    assert rows[4] == fit.quantile(0.1, {"kelvin": 303}).to_dict()


def test_lots_known_effects_and_duds_arrive(run):
    table = IGNITERS | {"batch": ["01", "1", "001"] * 3}
    pl.DataFrame(table).write_csv("lots.csv")
    options = "--lot batch --fixed kelvin=0.4 --duds 0.01 --family weibull --json"
    printed = json.loads(run(f"lifetest lots.csv {COLUMNS} {options}").out)
    same = {"lot": "batch", "fixed": {"kelvin": 0.4}, "duds": 0.01, "family": "weibull"}
    fit = lifetest.fit(table, stress={"kelvin": "arrhenius-K"}, **same)
    assert (printed["params"], printed["duds"]) == (fit.params, 0.01)
    assert len(set(printed["cells"]["lot"])) == 3


def test_durations_keep_their_unit(run):
    days = pl.DataFrame(IGNITERS).with_columns(time=pl.duration(days="time"))
    days.write_parquet("days.parquet")
    timed = json.loads(run(f"lifetest days.parquet {COLUMNS} --mission 120h --json").out)
    plain = json.loads(run(f"{LINE} --mission 5 --json").out)
    assert (timed["life"]["unit"], timed["life"]["low"]) == ("days", plain["life"]["low"])
    assert timed["reliability"]["low"] == plain["reliability"]["low"]
