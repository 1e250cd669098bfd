"""Tables and reports on their way out."""

import base64
import math
import re
from dataclasses import dataclass
from datetime import date
from pathlib import Path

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
