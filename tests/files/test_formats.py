"""Workbooks, numpy files and Parquet."""

import io
import pickle
from datetime import date, datetime, time, timedelta
from pathlib import Path

import numpy as np
import polars as pl
import pytest
import xlsxwriter
from polars.testing import assert_frame_equal
from python_calamine import CalamineWorkbook

from surestat import InputError, SurestatWarning
from surestat.files import (
    Format,
    Selection,
    _source,
    open_table,
    read_arrays,
    read_pair,
    read_rows,
    read_table,
)
from surestat.files._formats import parquet_runs
from surestat.files._formats.sparse_sheet import close_up

ROWS = [
    ["x", "n", "ok", "day", "moment", "clock", "name"],
    [1.125, 1, True, date(2024, 1, 2), datetime(2024, 1, 2, 3, 4), time(8, 30), "a"],
    ["NA", "2", False, date(2024, 3, 4), datetime(2024, 1, 2), time(9), "b"],
    [2.0, 3, None, None, None, None, None],
]
TABLE = pl.DataFrame(
    {
        "x": [1.125, None, 2],
        "n": [1, 2, 3],
        "ok": [True, False, None],
        "day": [date(2024, 1, 2), date(2024, 3, 4), None],
        "moment": [datetime(2024, 1, 2, 3, 4), datetime(2024, 1, 2), None],
        "clock": [timedelta(hours=8.5), timedelta(hours=9), None],
        "name": ["a", "b", None],
    }
)


@pytest.mark.parametrize("corner", [(0, 0), (300, 4)])
def test_a_sheet_is_read_wherever_its_table_stands(workbook, corner):
    assert_frame_equal(read_table(workbook(corner, data=[["Title"], [], *ROWS])), TABLE)


def test_columns_of_dates_are_named_without_checking_any_cell(workbook):
    TABLE.write_parquet("t.parquet")
    np.savez("t.npz", x=[1], day=TABLE["day"][:1], moment=TABLE["moment"][:1])
    Path("t.csv").write_text("x,day,moment\n1,01/02/2024,2024-01-02 10:00\noops,NA,\n")
    for path in (workbook(data=ROWS), "t.parquet", "t.npz", "t.csv"):
        assert open_table(Path(path), Format()).date_names() == ["day", "moment"]


def test_a_cell_merged_down_its_column_counts_for_each_row():
    with xlsxwriter.Workbook("book.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.merge_range("C2:D2", "Title")
        sheet.write("C3", "celsius")
        sheet.merge_range("C4:C6", 85)
        sheet.write_column("D3", ["hours", 10, 20, 40])
    assert read_table("book.xlsx").rows() == [(85, 10), (85, 20), (85, 40)]


def test_a_true_number_is_never_read_as_thousands(workbook):
    path = workbook(data=[["x", "y"], [1.125, "2,5"], [3, "3,75"]])
    assert read_table(path).rows() == [(1.125, 2.5), (3, 3.75)]


def test_sheets_are_chosen_by_name_or_number_and_a_cover_is_passed_over(workbook):
    path = workbook(Cover=[["Survey"], ["by us"]], Data=ROWS, More=[["x"], [5]])
    with pytest.warns(SurestatWarning, match="'Data' was read"):
        assert_frame_equal(read_table(path), TABLE)
    assert read_table(path, format=Format(sheet="more")).item() == 5
    assert read_table(path, format=Format(sheet="3")).item() == 5
    assert read_table(f"{path}:More").item() == 5
    with pytest.raises(InputError, match=r"no sheet 'Nope'. It has 'Cover', 'Data' and 'More'"):
        read_table(f"{path}:Nope")


def test_an_error_cell_is_named_with_the_row_that_the_user_sees(workbook):
    path = workbook((4, 2), data=[["x", "y"], [1, 2], [3, ("=1/0", None, "#DIV/0!")]])
    with pytest.raises(InputError, match="row 7, column 'y': '#DIV/0!' is a spreadsheet error"):
        read_table(path)
    assert read_table(path, exclude=["y"])["x"].to_list() == [1, 3]


@pytest.mark.filterwarnings("ignore:.*(has no name|is empty)")
@pytest.mark.parametrize("place", ["XFD6000", "XFD1048576", "B1048576"])
def test_a_stray_cell_far_from_the_table_takes_no_room(place):
    with xlsxwriter.Workbook("book.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.merge_range("B3001:B3002", 85)
        sheet.write_row("B3000", ["celsius", "hours"])
        sheet.write_column("C3001", [10, 20])
        sheet.write(place, "oops")
    closed = close_up(Path("book.xlsx").read_bytes(), "Sheet1", "book.xlsx")
    small = CalamineWorkbook.from_filelike(io.BytesIO(closed.workbook)).get_sheet_by_index(
        0, load_merged_cells=False
    )
    assert small.height * small.width < 1000
    with pytest.warns(SurestatWarning, match=f"from row {place.lstrip('XFDB')} on"):
        assert read_table("book.xlsx").rows() == [(85, 10), (85, 20)]


def test_oversized_files_are_refused_before_they_are_unpacked(workbook, monkeypatch):
    np.savez_compressed("a.npz", x=np.zeros(1000))
    monkeypatch.setattr(_source, "MAX_UNPACKED_BYTES", 1000)
    for path in (workbook(data=ROWS), "a.npz"):
        with pytest.raises(InputError, match="unpacks to more than"):
            read_table(path)


@pytest.mark.parametrize("name", ["t.xlsx", "t.parquet", "t.npy", "t.npz"])
@pytest.mark.parametrize("content", ["", "a,b\n1,2\n"])
def test_a_damaged_file_gets_a_message(read, name, content):
    with pytest.raises(InputError, match=f"{name} cannot be read as"):
        read(content, name=name)


def test_arrays_as_tables():
    matrix = np.arange(6.0).reshape(3, 2)
    np.save("a.npy", matrix.astype(">f8"))
    np.save("s.npy", np.array([(1, "u")], dtype=[("n", "i4"), ("g", "S1")]))
    np.savez("b.npz", x=matrix, y=[True, False, True], cube=np.zeros((2, 2, 2)))
    assert read_table("a.npy").to_dict(as_series=False) == {"0": [0, 2, 4], "1": [1, 3, 5]}
    assert read_table("s.npy").rows(named=True) == [{"n": 1, "g": "u"}]
    assert read_table("b.npz", exclude=["cube"]).columns == ["x_0", "x_1", "y"]
    assert read_arrays(Path("b.npz"))["cube"].shape == (2, 2, 2)
    with pytest.raises(InputError, match=r"'cube' has shape \(2, 2, 2\)"):
        read_table("b.npz")


class LeavesATrace:
    def __reduce__(self):
        return Path.touch, (Path("trace"),)


def test_pickles_are_never_loaded():
    objects = np.array([LeavesATrace()])
    np.save("a.npy", objects)
    np.savez("b.npz", x=objects)
    Path("c.npz").write_bytes(pickle.dumps(objects))
    for name in ("a.npy", "b.npz", "c.npz"):
        with pytest.raises(InputError, match="never loaded"):
            read_table(name)
    assert not Path("trace").exists()


@pytest.fixture
def parts():
    whole = pl.DataFrame({"x": np.arange(24.0), "*": ["a", "b"] * 12})
    Path("my [parts]").mkdir()
    Path("my [parts]/_SUCCESS").touch()
    whole[:10].cast({"x": pl.Int32}).write_parquet("my [parts]/part-2.parquet")
    whole[:0].write_parquet("my [parts]/part-3.parquet")
    whole[10:, ::-1].write_parquet("my [parts]/part-10.parquet")
    return whole


@pytest.mark.parametrize("path", ["my [parts]", "my*/part-*.parquet"])
def test_a_folder_or_glob_comes_in_order_in_bounded_batches(parts, path, monkeypatch):
    monkeypatch.setattr(parquet_runs, "_BATCH_CELLS", 8)
    assert read_table(path).equals(parts)
    partitions = pickle.loads(pickle.dumps(read_rows(Path(path), Selection(), Format())))
    monkeypatch.chdir("my [parts]")
    batches = partitions.map(lambda batch: batch)
    assert max(map(len, batches)) == 4
    assert pl.concat(batches).equals(parts)


@pytest.mark.parametrize(
    ("odd", "message"),
    [
        ({"x": ["u"], "*": ["a"]}, "String in .*odd.* --text 'x'"),
        ({"x": [1, np.inf], "*": ["a"] * 2}, "odd.parquet, row 2"),
    ],
)
def test_a_file_unlike_the_others_in_its_folder_is_named(parts, odd, message):
    pl.DataFrame(odd, strict=False).write_parquet("my [parts]/odd.parquet")
    with pytest.raises(InputError, match=message):
        read_table("my [parts]")


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ([1, np.inf], "row 2, column 'x': 'inf' is infinite"),
        ([["a"]], "'x' has type List.* --text 'x'"),
    ],
)
def test_declared_columns_are_checked_too(values, message):
    pl.DataFrame({"x": values}, strict=False).write_parquet("t.parquet")
    with pytest.raises(InputError, match=message):
        read_table("t.parquet")


def test_a_third_answer_in_the_second_file_makes_yes_and_no_levels():
    Path("a.csv").write_text("x,ok\n1,yes\n2,no\n3,NA\n")
    Path("b.csv").write_text("x,ok\n1,yes\n2,maybe\n")
    x, y = read_pair((Path("a.csv"), Path("b.csv")), [], [], Format())
    assert (x["ok"].to_list(), y["ok"].to_list()) == (["yes", "no", None], ["yes", "maybe"])


def test_two_files_saved_differently_give_comparable_columns():
    Path("a.csv").write_text("ID;Day;ok;code;g\n1;31.01.2024;yes;A;5\n2;01.02.2024;no;B;6\n")
    columns = {"day": ["2024-01-31"], "ok": [1], "code": [7], "g": [5.0], "extra": [0]}
    pl.DataFrame(columns).write_parquet("b.parquet")
    paths = Path("a.csv"), Path("b.parquet")
    x, y = read_pair(paths, ["id", "extra"], ["g"], Format())
    assert x.dtypes == y.dtypes
    assert y.row(0) == (date(2024, 1, 31), True, "7", "5")
    with pytest.raises(InputError, match=r"a\.csv or b\.parquet\. Did you mean 'extra'"):
        read_pair(paths, ["extar"], [], Format())
