import json
from pathlib import Path

import polars as pl
import pytest

from surestat import lifetest
from tests.lifetest.cases import IGNITERS
from tests.lifetest.input.test_reading import DEVICES

COLUMNS = "--time time --failed failed --stress kelvin:arrhenius-K"
LINE = f"lifetest cells.csv {COLUMNS} --tested tested"


@pytest.fixture(autouse=True)
def cells(run):
    pl.DataFrame(IGNITERS).write_csv("cells.csv")


def test_the_summary_leads_with_the_bound_and_the_report_has_the_plots(run):
    done = run(f"{LINE} --use kelvin=298.15 --report page.html")
    assert (done.status, done.err) == (0, "")
    assert done.out.startswith(
        "At kelvin = 298.15, the B10 life is 11.38, and with 95% confidence at least 3.765."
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
    assert run(f"lifetest devices.csv {COLUMNS} --json").out == expected
    assert run(f"lifetest parts {COLUMNS} --json").out == expected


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
    assert done.out.startswith(f"At lot = {use},")


@pytest.mark.parametrize(
    ("line", "message"),
    [
        (f"lifetest cells.csv {COLUMNS}", "counts the tested devices"),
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


@pytest.mark.parametrize("file", ["rare.csv", "parts"])
def test_a_forgotten_count_is_refused_though_no_row_has_two_failures(run, file):
    def status(tested):
        table = pl.DataFrame(
            IGNITERS | {"failed": [0, 0, 1, 0, 1, 0, 1, 0, 1], "tested": [tested] * 9}
        )
        table.rename(str.title).write_csv("rare.csv")
        table.write_parquet("parts/0.parquet")
        done = run(f"lifetest {file} {COLUMNS}")
        assert ("--tested" in done.err) == bool(done.status)
        return done.status

    Path("parts").mkdir()
    assert [status(tested) for tested in (50, 1, "2024-05-01")] == [2, 0, 0]
