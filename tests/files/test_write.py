"""Tables and reports on their way out."""

import base64
import csv
import math
import re
import warnings
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from pathlib import Path
from uuid import UUID

import matplotlib
import polars as pl
import pytest
from python_calamine import load_workbook

from surestat import Guarantee, InputError
from surestat._core.reporting.plotting import label, new_figure
from surestat._core.reporting.result import Result
from surestat._core.reporting.summary import Summary, Table
from surestat.files import check_writable, read_table, replacing, write_report, write_table

SUFFIXES = [".csv", ".TSV", ".parquet", ".xlsx"]
TABLE = pl.DataFrame(
    {"x": [1 / 4, None, -2e-9], "^g$": ["ü", 'a,"b"', None], "day": [date(2024, 1, 31)] * 3}
)


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_a_table_comes_back_as_it_was_written(suffix):
    write_table(TABLE, Path(f"out{suffix}"))
    assert read_table(f"out{suffix}").equals(TABLE)
    assert [*Path().iterdir()] == [Path(f"out{suffix}")]


def test_an_interrupted_write_leaves_the_old_file():
    path = Path("out.csv")
    path.write_text("precious")

    def interrupted():
        with replacing(path) as draft:
            draft.write_text("half")
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        interrupted()
    assert (path.read_text(), [*Path().iterdir()]) == ("precious", [path])


def test_a_replaced_file_keeps_its_mode_and_its_links():
    Path("real.csv").touch(mode=0o600)
    Path("link.csv").symlink_to("real.csv")
    write_table(TABLE, Path("link.csv"))
    assert read_table("real.csv").equals(TABLE)
    assert Path("real.csv").stat().st_mode & 0o777 == 0o600


def test_formulas_stay_text(capsys):
    cells = ["=1+1", "{=1+1}", "@a", "-1+1", "-1.5", "-"]
    table = pl.DataFrame({"=2+2": cells, "x": [-1.0, math.inf, math.nan, 0, 0, 0]})
    write_table(table, None)
    lines = [line.split(",")[0] for line in capsys.readouterr().out.splitlines()]
    assert lines == ["'=2+2", "'=1+1", "{=1+1}", "'@a", "'-1+1", "-1.5", "-"]
    write_table(table, Path("out.xlsx"))
    rows = load_workbook("out.xlsx").get_sheet_by_index(0, load_merged_cells=False).to_python()
    assert [row[0] for row in rows] == ["=2+2", *cells]
    assert [row[1] for row in rows[1:4]] == [-1, "inf", ""]


def test_a_table_too_long_for_a_sheet_is_refused():
    with pytest.raises(InputError, match="CSV or Parquet"):
        write_table(pl.DataFrame({"x": pl.zeros(2**20, eager=True)}), Path("out.xlsx"))


@pytest.mark.parametrize(
    ("path", "source", "message"),
    [
        ("data", "in.xlsx", "it is a folder"),
        ("nowhere/out.csv", "in.xlsx", "there is no folder nowhere"),
        ("data/../in.xlsx", "in.xlsx", "read as input"),
        ("in.xlsx", "in.xlsx:Sheet", "read as input"),
        ("data/out.parquet", "data", "read as input"),
        ("data/out.parquet", "data/*.parquet", "read as input"),
    ],
)
def test_bad_paths_are_refused(path, source, message):
    Path("data").mkdir()
    Path("in.xlsx").touch()
    with pytest.raises(InputError, match=message):
        check_writable(Path(path), [Path(source)])


@dataclass(frozen=True, eq=False, repr=False)
class Echo(Result):
    text: str

    def summary(self):
        text = self.text
        table = Table(text, [text], [[text]])
        return Summary(text, text, Guarantee("none", text), [table], [text])

    def plot(self):
        figure, (panel,) = new_figure()
        panel.set_title(label(self.text))
        return figure


def test_a_report_is_self_contained_and_keeps_text_as_text():
    text = '"><script>$x^$ {{ 1 + 1 }}'
    write_report(Echo(text), Path("r.html"), command=text, warnings=[text])
    page = Path("r.html").read_text(encoding="utf-8")
    assert "<script" not in page
    assert page.count("&gt;&lt;script&gt;$x^$ {{ 1 + 1 }}") == 11
    assert re.findall(r'(?:src|href)="(.{15})', page) == ["data:image/svg+"]


@pytest.mark.filterwarnings("error")
def test_the_plot_keeps_any_script_as_text():
    write_report(Echo("温度 <b> $x^$"), Path("r.html"))
    (picture,) = re.findall(r'base64,(.*?)"', Path("r.html").read_text(encoding="utf-8"))
    assert "温度 &lt;b&gt; $x^$</text>" in base64.b64decode(picture).decode()


def test_reports_on_several_threads_leave_the_process_as_it_was():
    write_report(Echo("first"), Path("r.html"))
    before = dict(matplotlib.rcParams), list(warnings.filters)
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda i: write_report(Echo("a"), Path(f"{i}.html")), range(8)))
    assert (dict(matplotlib.rcParams), warnings.filters) == before


def cells_of(path):
    if path.suffix == ".xlsx":
        rows = load_workbook(path).get_sheet_by_index(0, load_merged_cells=False).to_python()
    else:
        rows = list(csv.reader(path.read_text(encoding="utf-8").splitlines(keepends=True)))
    return [row[0] for row in rows[1:]]


IDS = ["123456789012345678", "123456789012345679"]
UUIDS = [str(UUID(int=i)) for i in (0, 2**127)]
BERLIN = pl.Series([datetime(2024, 10, 27, hour, 30, tzinfo=UTC) for hour in (0, 1)])
BERLIN = BERLIN.dt.convert_time_zone("Europe/Berlin")


@pytest.mark.parametrize("suffix", [".csv", ".xlsx"])
@pytest.mark.parametrize(
    ("column", "read", "expected"),
    [
        (list(map(int, IDS)), str, IDS),
        (list(map(Decimal, IDS)), str, IDS),
        ([Decimal("0.35"), Decimal("12.10")], float, [0.35, 12.1]),
        (pl.Series([0.35], dtype=pl.Float32), float, [0.35]),
        ([0.1 + 0.2, 1e-300], float, [0.1 + 0.2, 1e-300]),
        ([" pad ", "<r>a</r>", "a\nb", "_x0041_"], str, [" pad ", "<r>a</r>", "a\nb", "_x0041_"]),
        ([UUID(text).bytes for text in UUIDS], str, UUIDS),
        ([b"\xff\x00"], str, ["ff00"]),
        ([[1.5, 2.0]], str, ["[1.5, 2.0]"]),
        ([{"a": "ü"}], str, ['{"a": "ü"}']),
        (BERLIN, lambda t: datetime.fromisoformat(t).timestamp(), BERLIN.dt.epoch("s").to_list()),
        ([date(1815, 6, 18)], str, ["1815-06-18"]),
        ([datetime(2024, 1, 1, 0, 0, 0, 1)], lambda text: text[-7:], [".000001"]),
        ([time(7, 30)], time.fromisoformat, [time(7, 30)]),
        ([timedelta(seconds=1.5), timedelta(0)], float, [1.5, 0]),
        (pl.Series([int(IDS[1])]).cast(pl.Duration("ns")), str, ["123456789.012345679"]),
    ],
)
def test_no_value_is_changed_on_the_way_out(suffix, column, read, expected):
    write_table(pl.DataFrame({"kept": column, "answer": 1.0}), Path(f"out{suffix}"))
    assert list(map(read, cells_of(Path(f"out{suffix}")))) == expected


def test_a_sheet_keeps_its_own_types_where_they_are_exact():
    row = {"a": 10**15 - 1, "b": Decimal("0.350"), "c": datetime(2024, 1, 31, 7, 30), "d": True}
    write_table(pl.DataFrame([row]), Path("out.xlsx"))
    rows = load_workbook("out.xlsx").get_sheet_by_index(0, load_merged_cells=False).to_python()
    assert rows[1] == list((row | {"b": 0.35}).values())


def test_text_too_long_for_a_sheet_is_refused():
    with pytest.raises(InputError, match="'note' holds 32,768 characters at row index 1"):
        write_table(pl.DataFrame({"note": ["a", "a" * 2**15]}), Path("out.xlsx"))
    assert not list(Path().iterdir())
