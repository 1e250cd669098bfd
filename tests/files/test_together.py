"""Several files in one command, standard input, and columns that are copied untouched."""

import io
from datetime import date
from pathlib import Path

import polars as pl
import pytest

from surestat import InputError
from surestat.files import Format, open_table, read_pair, read_table, read_untouched

pytestmark = pytest.mark.filterwarnings("ignore::surestat.SurestatWarning")


def save(name, cells, separator=";"):
    lines = [f"id{separator}x", *(f"r{i}{separator}{cell}" for i, cell in enumerate(cells))]
    Path(name).write_text("\n".join(lines))
    return Path(name)


def pair(a, b, **format):
    return [table["x"].to_list() for table in read_pair((a, b), [], [], Format(**format))]


@pytest.mark.parametrize(
    ("first", "second"),
    [
        (["0", "1", "2"] * 4, ["1", "3+", "2"] * 4),
        (["1", "2", "3"], ["A1", "B2", "C3", "D4"]),
        (["12", "34"], ["007", "56"]),
        (["250.1", "401.9"], ["038.9", "250.10"]),
        (["01/02/2024", "03/04/2024"], ["13/04/2024"]),
        (["1.500", "2.250"], ["0.25"]),
        (["1.500", "2.250"], ["1.234,5"]),
        (["3/14/35"], ["1/30/69", "5/20/80"]),
        (["59:30", "45:00"], ["1:00:15"]),
        (["yes", "no"], ["maybe", "no"]),
        (["NA", "NA"], ["EU", "AS"]),
        (["Unknown", ""], ["1.5", "2.5"]),
        (["Unknown", ""], ["mild", "severe"]),
    ],
)
def test_a_table_reads_the_same_whole_and_split_in_two(first, second):
    for a, b in [(first, second), (second, first)]:
        x, y = pair(save("a.csv", a), save("b.csv", b))
        assert x + y == read_table(save("whole.csv", a + b))["x"].to_list()


def test_each_file_keeps_the_spelling_that_it_shows():
    assert pair(save("a.csv", ["1.500", "2,5e3", "1.234,5"]), save("b.csv", ["1.500", "0.25"])) == [
        [1500, 2500, 1234.5],
        [1.5, 0.25],
    ]
    assert (
        pair(save("a.csv", ["13/01/2024"]), save("b.csv", ["01/13/2024"]))
        == [[date(2024, 1, 13)]] * 2
    )
    with pytest.raises(InputError, match=r"b\.csv, row 2, .* --date-order"):
        pair(save("a.csv", ["13/01/2024"]), save("b.csv", ["01/02/2024"], separator=","))


@pytest.mark.parametrize("words", [["low", "high"] * 9, [f"{k}.5 kg" for k in range(20)]])
def test_words_in_one_file_do_not_turn_measurements_in_the_other_into_levels(words):
    paths = save("a.csv", ["1.5", "2.25", "3.5"]), save("b.csv", words)
    for a, b in (paths, paths[::-1]):
        with pytest.raises(InputError, match=r"b\.csv, row 2, .* is not a number"):
            pair(a, b)


@pytest.mark.parametrize("name", ["t.csv", "t.parquet", "t.xlsx"])
def test_a_dash_is_standard_input(name, monkeypatch):
    table = pl.DataFrame({"x": [1.5, 2.5], "g": ["a", "b"]})
    writers = {
        "t.csv": table.write_csv,
        "t.parquet": table.write_parquet,
        "t.xlsx": table.write_excel,
    }
    writers[name](name)
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(Path(name).read_bytes())))
    assert read_table("-").equals(table)


def test_untouched_text_keeps_its_spelling_and_its_rows():
    Path("t.csv").write_bytes(
        b'id,x\r\n pad ,1.50\r\n,\r\n#REF!,2.25\r\n"a\r\nb",\r\nSource: us\r\n'
    )
    source = open_table(Path("t.csv"), Format())
    assert read_table(source, columns=["x"])["x"].to_list() == [1.5, 2.25, None]
    kept = read_untouched(source, ["ID", "x"], Format())
    assert kept.rows() == [(" pad ", "1.50"), ("#REF!", "2.25"), ("a\r\nb", None)]


def test_untouched_cells_of_a_sheet_keep_their_values(workbook):
    rows = [[1.125, 7, " pad ", date(2024, 1, 2), "x"], [2, 8, "007", None, 1.125]]
    path = Path(workbook(data=[[*"abcde"], *rows]))
    rows[1][-1] = "1.125"
    assert read_untouched(path, [*"abcde"], Format()).rows() == [*map(tuple, rows)]
