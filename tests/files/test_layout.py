"""Text files as people save them: encodings, separators, titles, units, totals, ragged rows."""

import csv
import datetime
import gzip
import io
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from polars.testing import assert_frame_equal

from surestat import InputError, SurestatWarning
from surestat.files import Format, _source, read_table
from surestat.files._formats import delimited as _delimited
from surestat.files._formats import text as _text

HEADER = "day,weight °,count,city\n"
ROWS = "2024-01-15,1234.5,3,Zürich\n2024-02-03,0.25,1200,Paris\n2024-03-20,,5,Paris\n"
CLEAN = HEADER + ROWS
GERMAN = CLEAN.replace(",", ";").replace(".", ",")
EXPECTED = pl.DataFrame(
    {
        "day": [datetime.date(2024, *day) for day in [(1, 15), (2, 3), (3, 20)]],
        "weight °": [1234.5, 0.25, None],
        "count": [3, 1200, 5],
        "city": ["Zürich", "Paris", "Paris"],
    }
)
SAME = {
    "clean": CLEAN,
    "semicolons and decimal commas": GERMAN,
    "thousands points": GERMAN.replace("1234", "1.234").replace("1200", "1.200"),
    "thousands commas": CLEAN.replace("1234.5", '"1,234.5"').replace("1200", '"1,200"'),
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "byte-order mark": "\ufeff" + CLEAN,
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "cr cr lf": CLEAN.replace("\n", "\r\r\n"),
    "no final newline": CLEAN.strip(),
    "title": "Survey\n\n" + CLEAN,
    "padded title": "Survey 2024,,,\n,,,\n" + CLEAN,
    "title on two lines": '"Survey\nof 2024"\n' + CLEAN,
    "title with the other separator": "Survey, part 2\n" + GERMAN,
    "separator line": "sep=;\n" + GERMAN,
    "blank lines": "\n" + CLEAN.replace("Zürich\n", "Zürich\n\n  \n") + "\n\n",
    "rows of separators below": CLEAN + ",,,\n,,,\n",
    "empty columns": "".join(f",{line.replace(',', ',,', 1)},\n" for line in CLEAN.splitlines()),
    "separator after the rows only": HEADER + ROWS.replace("\n", ",\n"),
    "separator after the header only": HEADER.replace("\n", ",\n") + ROWS,
    "stray spaces": CLEAN.replace(",", " , "),
    "space before a quote": CLEAN.replace(",Paris", ', "Paris"'),
    "decomposed accents": CLEAN.replace("ü", "u\u0308"),
    "Ctrl-Z": CLEAN + "\x1a",
    "Ctrl-Z on the last line": CLEAN.strip() + "\x1a",
    "gzip": gzip.compress(GERMAN.encode()),
}
SAME_WITH_A_NOTE = {
    "read as UTF-16": CLEAN.replace(",", "\t").encode("utf-16"),
    "read as Windows-1252": GERMAN.encode("cp1252"),
    r"row 2 \('kg' and 'pcs'\) was taken as units": HEADER + ",kg,pcs,\n" + ROWS,
    r"row 2 \('\[date\]'": HEADER + "[date],(kg),-,-\n" + ROWS,
    r"row 2 \('yyyy-mm-dd', 'mmol/L' and '1'": HEADER + "yyyy-mm-dd,mmol/L,1,\n" + ROWS,
    r"row 2 \('-' and '-'\)": HEADER + ",-,-,\n" + ROWS,
    "row 2 was taken as the header": "When,What,,Where\n" + CLEAN,
    "row 4 was taken as the header": "Operator,Ann\nDate,2024-04-01\n\n" + CLEAN,
    "row 3 is empty and was left out": CLEAN.replace("Zürich\n", "Zürich\n,,,\n"),
    "row 5, column 'day': 'Total' marks a totals row, which was left out": CLEAN
    + "Total,1234.75,1208,\n",
    r"from row 6 on \('Source: us'\)": CLEAN + ",,,\nSource: us,,,\nNote: none,,,\n",
    r"from row 5 on \('Source: Census'\)": CLEAN + "Source: Census, 2020\n",
    r"from row 5 on \('\* in part'\)": CLEAN + "* in part\nand so on\n",
    r"from row 6 on \('Provisional'\)": CLEAN + "\nProvisional\n2025\n",
    r"from row 5 on \('Figures for March": CLEAN + "Figures for March are provisional,,,\n",
    r"from row 5 on \('\(3 rows\)'\)": CLEAN + "(3 rows)\n",
    r"from row 6 on \('Source:'\)": CLEAN + "\nSource:,ONS,,\n",
    r"from row 5 on \('\* provisional'\)": CLEAN + "* provisional,,,\n",
    "row 4 repeats the header": CLEAN.replace("Paris\n", "Paris\n" + HEADER, 1),
    "row 2 .* was taken as units or descriptions": HEADER
    + "Which day?,How heavy?,How many?,Where?\n"
    + ROWS,
    "column 1 has no name": "".join(
        f"{i or ''},{line}\n" for i, line in enumerate(CLEAN.splitlines())
    ),
}
REFUSED = {
    r"t.csv, row 5 is ragged, with 2 of 4 .* before column 'count'": CLEAN + "2024-04-01,2\n",
    r"t.csv, row 2 is ragged, with 5 of 4 .* after column 'city'": CLEAN.replace("1234", "1,234"),
    r"row 7 is ragged": "Title\n\n" + CLEAN + "2024-04-01,2.5,1,Paris,France\n",
    r"row 5, column 'day': 'Mean' marks a totals row": "day,x\na,1\nb,2\nc,6\nMean,3\n",
    r"row 5, column 'g': 'A total' marks": "g,x\nA,1\nA,2\nA,4\nA total,7\nB,3\nB total,3\n",
    r"row 6, column 'b': '26' marks a totals row": "a,b\n1,5\n2,6\n3,7\n4,8\n10,26\n",
    r"row 5, column 'g': 'Average' marks": "n,g,x\n1,a,1.5\n2,b,2.5\n3,c,7\n,Average,3.7\n",
    r"row 11, column 'x': '13.4' marks": "n,x\n" + "7,1.5\n" * 9 + "7,13.4\n",
    r"row 5, column 'g': 'Total' marks .* --totals keep": "g,x\na,1\nb,2\nc,3\nTotal,9\n",
    r"'ann  1.5'.* --separator space": "name x\nann  1.5\nbob  2.5\n",
    r"row 3: a quoted cell does not end": CLEAN.replace("0.25", '"0.25'),
    r"row 1: the header holds values .* --header-row 0": ROWS,
    r"the header holds values \('0.5'": "0.5,0.25,0.75\n1.5,0.5,2.5\n",
    r"row 5, column 'firm': 'Total' marks": "firm,n,x\nShell,1,2\nBP,2,7\nEni,3,9\nTotal,6,4\n",
    r"row 2, column 'x': 'not done' is not": "g,x,y\nann,not done,too low\nbob,1,2\ncy,3,5\n",
    r"row 2 is ragged, with 3 of 2": "a,b\n1,2,3\n4,5,7\n",
    r"--separator space": "a b\n1.5 2\n3 4.25\n",
    r"t.csv has a header but no rows": HEADER,
    r"t.csv is empty": "\n",
    r"does not look like text": bytes(range(256)),
    r"damaged gzip": gzip.compress(CLEAN.encode())[:-12],
}


@pytest.mark.parametrize("variant", SAME)
def test_gives_the_clean_table(read, variant):
    assert_frame_equal(read(SAME[variant]), EXPECTED)


@pytest.mark.parametrize("note", SAME_WITH_A_NOTE)
def test_gives_the_clean_table_and_says_what_it_assumed(read, note):
    with pytest.warns(SurestatWarning, match=note):
        assert_frame_equal(read(SAME_WITH_A_NOTE[note]), EXPECTED)


@pytest.mark.filterwarnings("ignore:.*is empty and was left out")
@pytest.mark.parametrize("message", REFUSED)
def test_names_the_place_and_the_cause(read, message):
    with pytest.raises(InputError, match=message):
        read(REFUSED[message])


@pytest.mark.filterwarnings("ignore:.*read as missing")
@pytest.mark.parametrize(
    "text",
    [
        "grade,x\ngood,1\npoor,2\naverage,7\n",
        "kind,x\ntotal,1\npartial,2\ntotal,3\n",
        "a,b\n1,1\n1,2\n2,3\n",
        "id,2020,2021,2022,2023\na,1,5,3,4\nb,2,7,1,1\nc,5,1,1,1\n",
        "0,1\n0.5,1.5\n2.5,3.5\n1.5,0.5\n",
        "name,x,y\nann,NA,NA\nbob,1,2\ncy,3,5\n",
        "sex,x,y\nm,-,-\nf,1,2\nm,3,5\n",
        "country,2019,2020\na,1,5\nb,2,7\nc,5,1\n",
        "state,2021\na,1.5\nb,2.5\nc,0.5\n",
        "2020,2010,1995\n1,5,3\n2,7,1\n5,1,1\n",
        "place,1/22/20,1/23/20\na,1,5\nb,2,7\nc,5,1\n",
        "id,1990,2000,2005\na,1995,2010,1800\nb,2500,3000,100\nc,5,2001,7\n",
        "x^2,y\n1,5\n4,7\n9,1\n",
        "city,x\nRome,1\nOslo,2\nNew York City,\n",
        "land,x\nPeru,1\nChad,2\nDemocratic Republic of the Congo,\n",
        "place,x,y\nRome,1,5\nOslo,2,1\nKey West: pier,3.5,\n",
        "c,2021,2020,2019\na,1900,2005,1\nb,1950,2001,7\nc,1901,1999,2\n",
        "a,b\nu,v\n\nw,x\ny,z\n",
        'pipe,x\n5" wide,1\nthin,2\nthick,4\n',
    ],
)
def test_data_that_only_resemble_a_total_title_or_units_stay(read, text):
    table = read(text)
    assert (table.columns, len(table)) == (text.split("\n")[0].split(","), 3)


def test_a_row_that_is_only_called_total_stays(read):
    with pytest.warns(SurestatWarning, match="row 5, column 'firm': 'Total' was kept as data"):
        assert len(read("firm,x\nShell,1.5\nBP,2.5\nExxon,7\nTotal,3.1\n")) == 4
    assert len(read("firm,x\nShell,1.5\nBP,2.5\nExxon,7\nTotal,8\n", text=("firm",))) == 4
    assert len(read(CLEAN + "Total,1234.75,1208,\n", text=("day",))) == 4


@pytest.mark.parametrize(
    "text",
    [
        "Weights of mice\nx\n1\n2\n",
        "Sales report, final\nx,y\n1,5\n2,7\n",
        "Instrument,XR-5\nOperator,Ann\nRate,100\n\nx,y\n1,5\n2,7\n",
    ],
)
def test_a_title_as_wide_as_a_narrow_table_is_passed_over(read, text):
    with pytest.warns(SurestatWarning, match="was taken as the header"):
        assert read(text)["x"].to_list() == [1, 2]


def test_a_thousands_point_far_below_decimal_commas_is_no_decimal_mark(read):
    with pytest.raises(InputError, match=r"row 1002, column 'x': '1\.500' is ambiguous"):
        read("n;x\n" + "1;0,25\n" * 1000 + "2;1.500\n")


def test_a_stray_word_in_the_first_row_is_not_taken_for_units(read):
    with pytest.raises(InputError, match="row 2, column 'x': 'broken' is not a number"):
        read("name,x\nann,broken\nbob,1\ncy,2\n")


def test_only_the_columns_in_use_are_checked(read):
    table = read("A , b,d,c\n1,#REF!,x,2\n3,4,y,oops\n", columns=["a"])
    assert table.to_dict(as_series=False) == {"A": [1, 3]}


def test_questions_above_answers_in_words_are_no_answers(read):
    with pytest.warns(SurestatWarning, match="taken as units or descriptions"):
        assert len(read("Q1,Q2\nDo you smoke?,Where do you live?\nYes,North\nNo,South\n")) == 2


def test_duplicate_names_are_numbered(read):
    with pytest.warns(SurestatWarning, match="numbered: 'x_2' and 'x_3'"):
        assert read("x,x_1,x ,X\n1,2,3,4\n").rows(named=True) == [
            {"x_2": 1, "x_1": 2, "x_3": 3, "X": 4}
        ]


@pytest.mark.parametrize(
    ("header", "names"),
    [
        ("Id,Age?,Seen?,\n,Response,Alien,Brazil", ["Id", "Age?", "Seen?: Alien", "Seen?: Brazil"]),
        ("Men,,Women,\nn,age,n,age", ["Men: n", "Men: age", "Women: n", "Women: age"]),
        ("A,A,B,B\n2019,2020,2019,2020", ["A: 2019", "A: 2020", "B: 2019", "B: 2020"]),
    ],
)
def test_a_header_of_two_rows_is_joined(read, header, names):
    with pytest.warns(SurestatWarning, match="rows 1 and 2 were taken as the header"):
        table = read(f"{header}\n1,30,5,7\n2,41,6,3\n3,25,1,1\n")
    assert (table.columns, table.row(0)) == (names, (1, 30, 5, 7))


@pytest.mark.parametrize("form", ["{:.6f}", "{:.1f}", "{:.0f}"])
@pytest.mark.parametrize("draw", ["normal", "exponential"])
def test_a_wide_table_does_not_end_in_totals_by_chance(read, draw, form):
    rows = 3 * getattr(np.random.default_rng(0), draw)(size=(12, 100))
    rows[-1, :3] = rows[:-1, :3].sum(axis=0)
    lines = [[f"x{j}" for j in range(100)], *([*map(form.format, row)] for row in rows)]
    assert read("\n".join(map(",".join, lines))).shape == (12, 100)


@pytest.mark.filterwarnings("ignore:.*were ragged")
@pytest.mark.parametrize(
    ("text", "options", "rows"),
    [
        ("g,x\na,1\nb,2\nc,6\nMean,3", {"totals": "drop"}, [("a", 1), ("b", 2), ("c", 6)]),
        (
            "g,x\na,1\nb,2\nc,6\nSum,9",
            {"totals": "keep"},
            [("a", 1), ("b", 2), ("c", 6), ("Sum", 9)],
        ),
        ("g,x\na,1\nb\nc,6", {"ragged": "fill"}, [("a", 1), ("b", None), ("c", 6)]),
        ("g,x\na,1\nb\nc,6\nd,1,2\ne,2", {"ragged": "drop"}, [("a", 1), ("c", 6), ("e", 2)]),
        ('g,x\n"a,1\nb,2', {"literal_quotes": True}, [('"a', 1), ("b", 2)]),
        ("g,x\na,1\nb,2\nnext,table", {"last_row": 3}, [("a", 1), ("b", 2)]),
        ("g,x\na,1\nNote: b,", {"last_row": 3}, [("a", 1), ("Note: b", None)]),
    ],
)
def test_an_option_settles_each_doubt_about_rows(read, text, options, rows):
    assert read(text, **options).rows() == rows


def test_a_cell_may_be_very_long(read):
    limit, essay = csv.field_size_limit(), "word " * 28_000 + "end"
    assert read(f'n,essay\n1,"{essay}"\n2,short\n')["essay"].to_list() == [essay, "short"]
    assert csv.field_size_limit() == limit


def test_bytes_that_windows_has_no_letter_for_stay_apart(read):
    with pytest.warns(SurestatWarning, match="read as Windows-1252"):
        assert read(b"n,name\n1,Zo\xeb\n2,Zo\x81\n3,Zo\x8d\n")["name"].n_unique() == 3


def test_a_misspelt_column_or_file_gets_the_nearest_name(read):
    with pytest.raises(InputError, match=r"no column 'cuont' in t\.csv\. Did you mean 'count'"):
        read(CLEAN, columns=["cuont"])
    with pytest.raises(InputError, match="Did you mean 'count'"):
        read(CLEAN, text=("cuont",))
    with pytest.raises(InputError, match=r"no file tt\.csv\. Did you mean t\.csv"):
        read_table("tt.csv")


def test_options_override_what_is_detected(read):
    assert read("1 2.5\n 3   4 \n", separator="space", header_row=0).rows() == [(1, 2.5), (3, 4)]
    assert read("a,b\n7,9\n1,2\n", header_row=2).columns == ["7", "9"]
    assert read("city\nŁódź\n".encode("cp1250"), encoding="cp1250").item() == "Łódź"
    with pytest.raises(InputError, match="cannot be read as utf-8"):
        read(CLEAN.encode("cp1252"), encoding="utf-8")


def test_one_column_is_not_split_at_its_decimal_commas(read):
    assert read("sep=;\n# By: us\nx\n1\n").columns == ["x"]
    assert read("Weights\n\nx\n1,5\n2,25\n").to_dict(as_series=False) == {"x": [1.5, 2.25]}


def test_gaps_in_one_column(read):
    assert read('x\n1.5\n""\nNA\n2\n\n')["x"].to_list() == [1.5, None, None, 2]
    assert read('x\n1.5\n""\n2.5\n')["x"].to_list() == [1.5, None, 2.5]
    assert read("x\n1.5\n\n2\n\n", keep_empty_rows=True)["x"].to_list() == [1.5, None, 2]
    with pytest.warns(SurestatWarning, match="row 3 is empty .* --keep-empty-rows"):
        assert read("x\n1.5\n\n2\n")["x"].to_list() == [1.5, 2]


@pytest.mark.parametrize("name", ["<script>", "[/b]", "$x^$", "=1+1", "*", "^a.*$", "row", "count"])
def test_any_name_is_just_a_name(read, name):
    for cells in (["1", "2"], ["1,5", "NA"], ["u", "v"], ["31/1/2024 10:00"] * 2, ["yes", "no"]):
        table = read(f"a;{name}\n1;{cells[0]}\n2;{cells[1]}\n")
        assert table.columns == ["a", name]
        assert table.to_series(1).equals(read(f"a;b\n1;{cells[0]}\n2;{cells[1]}\n")["b"])


@pytest.mark.parametrize(
    ("last", "message"),
    [
        ("1.5,oops,a", "row 5002, column 'n': 'oops' is not a number"),
        ("oops,1,a", "row 5002, column 'x': 'oops' is not a number"),
        ("inf,1,a", "row 5002, column 'x': 'inf' is infinite"),
        ("1.5,1", "row 5002 is ragged"),
        ("1,5,1,a", "row 5002 is ragged"),
    ],
)
def test_a_fault_far_below_the_first_rows_is_found(read, last, message):
    with pytest.raises(InputError, match=message):
        read("x,n,g\n" + '0.25,1,"a,b"\n0.5,2,\n' * 2500 + last + "\n")


@pytest.mark.parametrize(
    "last",
    [
        "NA,NA,NA",
        "01/02/2024,true,1.5",
        "24-01-15,true,1.5",
        "2024-01-15,yes,1.5",
        "2024-01-15,maybe,",
        "2024-01-15 10:00,TRUE,nan",
        "2024-1-5,,1e3",
    ],
)
def test_columns_that_polars_types_agree_with_those_read_as_text(read, monkeypatch, last):
    def outcome():
        try:
            return read(text).to_dict(as_series=False)
        except InputError as error:
            return str(error)

    text = (
        "day,ok,x\n2024-01-01,NA,NA\n"
        + "".join(f"2024-01-15,true,{k}.25\n" for k in range(300))
        + last
    )
    fast = outcome()
    monkeypatch.setattr(_delimited._Delimited, "_compiled", lambda *_: None)
    assert fast == outcome()


def test_threads_keep_the_order_of_columns_and_warnings(read, monkeypatch):
    monkeypatch.setattr("surestat.files._layout.typed._ROWS_FOR_THREADS", 0)
    with pytest.warns(SurestatWarning) as caught:
        table = read("a,b,c\n007,EU,1\n008,NA,2\n")
    assert table.rows() == [("007", "EU", 1), ("008", "NA", 2)]
    assert [str(w.message)[:17] for w in caught] == ["t.csv: column 'a'", "t.csv: column 'b'"]


def test_a_clean_file_with_gaps_never_goes_row_by_row(read, monkeypatch):
    monkeypatch.delattr(_delimited._Delimited, "_row_by_row")
    assert len(read("Title\nx,g,n\n" + '0.25,"a,b",1\nNA,c,\n' * 500)) == 1000


cells = st.tuples(
    st.none() | st.floats(allow_nan=False, allow_infinity=False).map("{:.17e}".format),
    st.integers(-(10**9), 10**9),
    st.none() | st.text('xy ,;"\n', max_size=5).map("<{}>".format),
)


@given(st.lists(cells, min_size=1, max_size=8), st.sampled_from(",;\t"))
def test_the_compiled_and_the_plain_parser_return_what_was_written(rows, separator):
    text = io.StringIO()
    csv.writer(text, delimiter=separator).writerows([("x", "n", "g"), *rows])
    Path("t.csv").write_bytes(text.getvalue().encode())
    expected = [(x and float(x), n, g) for x, n, g in rows]
    assert read_table("t.csv", format=Format(separator=separator)).rows() == expected
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(_delimited._Delimited, "_compiled", lambda *_: None)
        assert read_table("t.csv", format=Format(separator=separator)).rows() == expected


def test_gzip_is_measured_before_it_is_unpacked(read, monkeypatch):
    packed = gzip.compress(b"x\n" + b"1\n" * 50_000)
    assert len(read(packed)) == 50_000
    for module in (_source, _text):
        monkeypatch.setattr(module, "MAX_UNPACKED_BYTES", 10_000)
    with pytest.raises(InputError, match="unpacks to more than"):
        read(packed)


@pytest.mark.parametrize("separator", [";", "\t"])
def test_commas_in_every_name_and_number_are_not_the_separator(read, separator):
    table = read("mass, kg;height, m\n70,5;1,82\n80,25;1,7\n".replace(";", separator))
    assert table.to_dict(as_series=False) == {"mass, kg": [70.5, 80.25], "height, m": [1.82, 1.7]}


def test_semicolons_in_a_cell_between_numbers_are_not_the_separator(read):
    assert read("id,tags,n\n1,2;3,4\n5,a;b,6\n").rows() == [(1, "2;3", 4), (5, "a;b", 6)]
