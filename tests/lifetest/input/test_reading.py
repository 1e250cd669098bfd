import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from surestat import InputError, lifetest
from tests.lifetest.cases import (
    IGNITERS,
    RECIPROCAL,
    UNEQUAL,
    fit_published,
)

DEVICES = {
    "kelvin": np.repeat(IGNITERS["kelvin"], 10),
    "time": np.repeat(IGNITERS["time"], 10),
    "failed": (np.arange(10) < IGNITERS["failed"][:, None]).ravel(),
}


@pytest.mark.parametrize("frame", [dict, pd.DataFrame, pl.DataFrame, pa.table])
@pytest.mark.parametrize(
    "words",
    [(True, False), (1, 0), ("1", "0"), ("TRUE", "false"), ("Yes ", "NO"), ("FAIL", "Pass")],
)
def test_one_row_per_device_as_people_write_it(frame, words):
    data = frame(DEVICES | {"failed": np.where(DEVICES["failed"], *words).tolist()})
    fit = fit_published(data, observed="one-shot", stress=RECIPROCAL)
    assert fit.params == fit_published(IGNITERS, stress=RECIPROCAL).params


def test_an_unknown_outcome_is_refused():
    data = {"time": [1, 2, 3], "failed": ["pass", "fail", "retest"]}
    with pytest.raises(InputError, match="'retest' at row index 2"):
        fit_published(data, observed="one-shot")


@pytest.mark.parametrize("words", [("pass", "fail"), (False, True)])
def test_an_outcome_for_several_devices_is_refused(words):
    data = {"time": [1, 1, 2, 2, 3, 3], "failed": words * 3, "tested": [19, 1, 8, 2, 1, 4]}
    with pytest.raises(InputError, match=r"row index 3.*the number that failed"):
        fit_published(data)
    assert fit_published(data | {"tested": [19, 1, 8, 1, 1, 1]}).devices == 31


def test_many_rows_merge_into_the_same_cells():
    order = np.random.default_rng(0).permutation(9000) % 90
    cells = fit_published(
        {k: v[order] for k, v in DEVICES.items()}, observed="one-shot", stress=RECIPROCAL
    ).cells
    assert cells.failed.tolist() == (100 * IGNITERS["failed"]).tolist()
    assert cells.stress == {"kelvin": IGNITERS["kelvin"].tolist()}


def test_empty_cells_and_their_levels_are_dropped():
    data = UNEQUAL | {"x": np.tile(["b", "c", "d"], 3)}
    padding = {"x": "a", "time": 1.0, "tested": 0, "failed": 0}
    padded = {name: np.append(data[name], padding[name]) for name in data}
    first, second = (fit_published(table, stress={"x": "category"}) for table in (data, padded))
    assert first.params == second.params
    assert second.mean({"X": "C"}).at == {"x": "c"}
    with pytest.raises(InputError, match="'a', which was not tested"):
        second.mean({"x": "a"})


def test_a_dask_frame_merges_into_cells(client):
    # Sorted rows: each partition lacks some of the levels, and one is empty.
    devices = pd.DataFrame(DEVICES).assign(oven=lambda d: "oven " + (400 - d.kelvin).astype(str))
    frame = dd.from_pandas(devices, npartitions=6)
    options = {"observed": "one-shot", "stress": {"oven": "category"}}
    fit = fit_published(frame.map_partitions(lambda part: part[part.index >= 15]), **options)
    assert fit.to_dict() == fit_published(devices[15:], **options).to_dict()
    with pytest.raises(InputError, match="partition 5 of the data holds -1 at row index 2"):
        fit_published(
            dd.from_pandas(devices.assign(time=1 - 2 * (devices.index == 77)), npartitions=6),
            **options,
        )


@pytest.mark.parametrize("options", [{}, {"tested": None}])
def test_one_row_for_each_device_is_refused_until_its_kind_is_named(options):
    with pytest.raises(InputError, match=r"observed='exact'.*observed='one-shot'"):
        lifetest.fit(DEVICES, **options)


def test_the_summary_opens_with_the_reading_and_names_the_other():
    readouts = {"time": [1, 2, 3], "tested": [50] * 3, "failed": [5, 14, 30]}
    times = {"time": [1, 2, 3, 4, 5], "tested": [1, 9, 1, 1, 1], "failed": [1, 0, 1, 1, 1]}
    for table, other, counts in ((readouts, "cumulative", "30 of 50"), (times, "exact", "4 of 13")):
        assumed, told = (lifetest.fit(table, observed=o).summary().answer for o in ("auto", other))
        assert assumed.startswith("Read as one-shot data")
        assert f"observed='{other}'" in assumed
        assert told.startswith(f"Read as {other}")
        assert f"({counts} devices failed" in told
    assert "observed=" not in lifetest.fit(UNEQUAL, stress={"x": "linear"}).summary().answer


@pytest.mark.parametrize(
    ("tested", "failed", "other"),
    [
        ([77, 77, 77], [0, 0, 0], "cumulative"),
        ([100, 100, 90], [2, 5, 11], "interval"),
        ([100, 94, 80], [6, 14, 11], "interval"),
    ],
)
def test_readouts_are_named_without_failures_and_when_units_leave(tested, failed, other):
    fit = lifetest.fit({"time": [1, 2, 3], "tested": tested, "failed": failed}, shape=2)
    assert f"observed='{other}'" in fit.summary().answer


def test_exact_times_without_outcomes_are_all_failures():
    table = {"time": [3, 5, 7, 18], "count": [1, 2, 1, 1]}
    fit = lifetest.fit(table, observed="exact", failed=None, family="exponential")
    assert fit.mean().value == pytest.approx(38 / 5)
    with pytest.raises(InputError, match="failed=None"):
        lifetest.fit(table, observed="exact")
    with pytest.raises(InputError, match="observed='exact'"):
        lifetest.fit(table, failed=None)


@pytest.mark.parametrize("marks", [(0, 1), (False, True), ("no", "Yes")])
def test_a_column_of_survival_is_not_read_as_failures(marks):
    table = {"time": [1, 2, 3, 4], "Censored": marks * 2}
    with pytest.raises(InputError, match="its name says the opposite"):
        lifetest.fit(table, observed="exact", failed="censored")
    fit = lifetest.fit(table | {"Censored": list("FSFF")}, observed="exact", failed="censored")
    assert fit.cells.failed.tolist() == [1, 0, 1, 1]


def test_counts_computed_from_shares_are_whole():
    for shares in (np.array([0.07, 0.29, 0.57]), np.float32([0.07, 0.29, 0.57])):
        fit = lifetest.fit({"time": [1, 2, 3], "tested": [100] * 3, "failed": 100 * shares})
        assert fit.cells.failed.tolist() == [7, 29, 57]


@pytest.mark.parametrize(
    ("observed", "table", "message"),
    [
        (
            "cumulative",
            {"time": [1, 2], "tested": [9, 9], "failed": [3, 2]},
            "time 2, the number failed falls",
        ),
        (
            "cumulative",
            {"time": [1, 2], "tested": [9, 7], "failed": [2, 3]},
            "number tested changes",
        ),
        ("cumulative", {"time": [1, 2], "failed": [2, 3]}, "units at the start"),
        ("exact", {"time": [1, 2], "tested": [3, 1], "failed": [1, 1]}, "one outcome for each row"),
        ("interval", {"start": [1, 5], "end": [2, 4]}, "row index 1.*no earlier than the start"),
        ("interval", {"start": [1, None], "end": [2, None]}, "a start, an end or both"),
        ("interval", {"start": [1, 2], "end": [2, 3], "tested": [4, 4]}, "count='tested'"),
        ("weekly", UNEQUAL, "observed is 'weekly'"),
    ],
)
def test_tables_that_cannot_be_of_their_kind(observed, table, message):
    with pytest.raises(InputError, match=message):
        lifetest.fit(table, observed=observed)


@pytest.mark.parametrize(
    ("name", "shift", "law", "use"),
    [
        ("heat", -273, "arrhenius-K", None),
        ("heat", 0, "arrhenius-K", {"heat": 25}),
        ("Temp (°C)", -70, "arrhenius-K", None),
        ("kelvin", 0, "arrhenius-C", None),
        ("temp_F", -150, "arrhenius-C", None),
        ("degC", -200, "arrhenius-F", None),
        ("celsius", -200, "reciprocal", None),
    ],
)
def test_temperatures_in_another_unit_are_refused(name, shift, law, use):
    with pytest.raises(InputError, match=r"'arrhenius-C'|another unit"):
        lifetest.fit(IGNITERS | {name: IGNITERS["kelvin"] + shift}, stress={name: law}, use=use)


def test_a_column_converted_from_kelvin_may_keep_its_name():
    converted = IGNITERS | {"kelvin": IGNITERS["kelvin"] - 273.15}
    fit = fit_published(converted, stress={"kelvin": "arrhenius-C"})
    original = fit_published(IGNITERS, stress={"kelvin": "arrhenius-K"})
    assert fit.params == pytest.approx(original.params)
