"""Numbers, dates, booleans and categories in their usual spellings."""

from datetime import date, datetime, timedelta
from pathlib import Path

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from surestat import InputError, SurestatWarning
from surestat.files import read_table


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["1.5", "-2", "+3e2", ".5"], [1.5, -2, 300, 0.5]),
        (["1,5", "-2", "3E-2"], [1.5, -2, 0.03]),
        (["1.500", "0.250"], [1.5, 0.25]),
        (["1.500", "1.234,5"], [1500, 1234.5]),
        (["1,500", "1,234,567"], [1500, 1234567]),
        (["1 200,125", "1 203,625"], [1200.125, 1203.625]),
        (["1 234,5", "2\xa0000", "3'000"], [1234.5, 2000, 3000]),
        (["\N{MINUS SIGN}1", "(2)", "3-"], [-1, -2, -3]),
        (["12%", "0", "7.5 %"], [0.12, 0, 0.075]),
        (["$1,200.50", "-$3", "($4)"], [1200.5, -3, -4]),
        (["1", "NA", "n/a", "", "NULL", "NaN"], [1, *[None] * 5]),
        (["TRUE", "false", "Yes", "no", "NA"], [True, False, True, False, None]),
        (["yes", "no", "maybe"], ["yes", "no", "maybe"]),
        (["pass", " fail ", "NA"], ["pass", "fail", None]),
        (["None", "mild", "-"], ["None", "mild", "-"]),
        (["Na", "K", "NaN"], ["Na", "K", None]),
        (["1,23,456", "12,34,567.5"], [123456, 1234567.5]),
        (["1:20", "1:80", "1:160"], ["1:20", "1:80", "1:160"]),
        (["2023-12", "2024-01"], [date(2023, 12, 1), date(2024, 1, 1)]),
        (["Dec 2023", "Jan 2024"], [date(2023, 12, 1), date(2024, 1, 1)]),
        (["2011-12", "2012-13"], ["2011-12", "2012-13"]),
        (["25-", "30-", "35-", "65+"], ["25-", "30-", "35-", "65+"]),
        (["0.5-", "1.0-", "1000-"], ["0.5-", "1.0-", "1000-"]),
        (["12.50-", "3.25-", "4.00"], [-12.5, -3.25, 4]),
        (["2.5", "2.50", "3.5", "3.50"] * 3, [2.5, 2.5, 3.5, 3.5] * 3),
        (["yes", "no", "Unknown"], ["yes", "no", "Unknown"]),
        (["3/14/55", "1/30/69"], [date(1955, 3, 14), date(1969, 1, 30)]),
        (["59:30", "1:00:15"], [timedelta(minutes=59.5), timedelta(hours=1, seconds=15)]),
        (["19:30", "1:00:15"], [timedelta(minutes=19.5), timedelta(hours=1, seconds=15)]),
        (["08:30", "08:30:15"], [timedelta(hours=8.5), timedelta(hours=8.5, seconds=15)]),
        (["1:23.5", "2:01.25"], [timedelta(seconds=83.5), timedelta(seconds=121.25)]),
        (["[0.5, 1, -2e3]", "", "[1. 2.\n 3.]"], [[0.5, 1, -2000], None, [1, 2, 3]]),
        (["[0, 10]", "[10, 20]"], ["[0, 10]", "[10, 20]"]),
        (["2001/02", "2002/03"], ["2001/02", "2002/03"]),
        (["A1", "17", "B2", "C3"], ["A1", "17", "B2", "C3"]),
        (["1.2.10", "1.3.11"], ["1.2.10", "1.3.11"]),
        (["36 months", "60 months"], ["36 months", "60 months"]),
        (["8:30", "1:15:30 PM"], [timedelta(hours=8.5), timedelta(hours=13.25, seconds=30)]),
    ],
)
def test_values(column, cells, values):
    assert column(*cells) == values


@pytest.mark.parametrize(
    "form",
    [
        *("%Y-%m-%d", "%Y/%m/%d", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%d-%m-%Y", "%d.%m.%y"),
        *("%m/%d/%y", "%d %b %Y", "%d-%b-%y", "%B %d, %Y", "%d. %B %Y"),
        *("%a, %d %b %Y", "%d%b%Y"),
    ],
)
def test_dates(column, form):
    days = [date(2024, 1, 31), date(1999, 2, 3)]
    assert column(*(day.strftime(form) for day in days), "") == [*days, None]


@pytest.mark.parametrize(
    "cell",
    [
        "2024-01-31 00:30:00",
        "2024-01-31T00:30:00.000Z",
        "2024-01-31T06:00:00+05:30",
        "2024-01-30 19:30:00-0500",
        "1/31/2024 12:30 AM",
        "31.01.2024 0:30",
    ],
)
def test_times_are_read_in_utc(column, cell):
    assert column(cell) == [datetime(2024, 1, 31, 0, 30)]


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (["12", "1.500"], r"row 3, column 'x': '1\.500' is ambiguous.*--decimal"),
        (["1,500", "2,250"], "row 2, column 'x': '1,500' is ambiguous"),
        (["2,5", "1.500", "3,75"], r"row 3, column 'x': '1\.500' is ambiguous"),
        (["2,5", "1.5", "3,75"], r"row 3, column 'x': '1\.5' is not a number"),
        (
            ["01/02/2024", "03/04/2024"],
            "row 2, column 'x': '01/02/2024' is ambiguous.*--date-order",
        ),
        (["13/02/2024", "14/02/2024", "02/15/2024"], "row 4, .* is not a date"),
        (["2024-01-31", "2024-02-30"], "row 3, .* is not a date"),
        (["1", "2", "broken"], "row 4, column 'x': 'broken' is not a number.*--text 'x'"),
        (["10²", "2"], "'10²' is not a number"),
        (["<0.5"] * 20 + [f"1.{i}" for i in range(10)], "row 2, .* is not a number"),
        (["1 kg", "2 kg", "5 kg"], "row 2, .* has a unit beside its number"),
        (["1.5 kg", "300 g", "4.5 kg"], "row 2, .* has a unit beside its number"),
        (["EUR 1.50", "EUR 2.25", "EUR 7.00"], "row 2, .* has a unit beside its number"),
        (["ND"] * 12 + ["1.1", "2.3", "0.9"], "row 2, .* is not a number.*--header-row 2"),
        (["0", "1", "2"] * 30 + ["error"] * 3, "row 92, .* is not a number"),
        (["0.5", "1", "2", "error"] * 9, "row 5, .* is not a number"),
        (["24-01-15", "24-02-20"], "row 2, .* the year may come first or last"),
        (["5%", "0.07", "6%"], "row 3, .* has another unit"),
        (["1", "#DIV/0!"], "row 3, column 'x': '#DIV/0!' is a spreadsheet error"),
        (["10", "none", "20"], "row 3, .* --zero none or --missing none"),
        ([*map(str, range(15)), "16a"], "row 17, column 'x': '16a' is not a number"),
        (["1", "-Infinity"], "row 3, .* is infinite"),
    ],
)
def test_refusals(column, cells, message):
    with pytest.raises(InputError, match=message):
        column(*cells)


@pytest.mark.parametrize(
    ("cells", "note"),
    [
        (["0", "1", "2", "3+"] * 5, r"row 5, column 'x': '3\+' stands among numbers"),
        (["113803", "PC 17599", "373450", "PP 9549", "17463", "A/5 211"], "row 3, .* stands among"),
        (["64 GB", "128 GB", "256 GB"] * 3, "row 2, .* was read as categories"),
        ([f"{day}. Okt 2024" for day in range(1, 20)], "row 2, .* was read as categories"),
        (["250.1", "250.10", "038.9"], "holds codes such as '038.9'"),
        (["3.1", "3.10", "3.9"] * 3, "holds codes such as '3.10'"),
        (["12", "13", "14", "15", "22-23", "24-25", "65+"], "row 6, .* stands among numbers"),
        (["Asia", "Europe", "NA"], "'NA' among codes"),
        (["AF", "AS", "NA", "OCE"], "'NA' among codes"),
        (["DE", "NA"], "'NA' among codes"),
        (["EMEA", "NA", "APAC"], "'NA' among codes"),
    ],
)
def test_levels_that_could_be_something_else_are_kept_with_a_warning(column, cells, note):
    with pytest.warns(SurestatWarning, match=note):
        assert column(*cells) == cells


@pytest.mark.parametrize("separator", ["\t", ";"])
@pytest.mark.parametrize("mark", [".", ","])
def test_many_cells_with_three_digits_may_still_be_thousands(column, separator, mark):
    with pytest.raises(InputError, match="ambiguous"):
        column(*(f"47{mark}{digits}" for digits in range(101, 500, 37)), separator=separator)


def test_the_file_then_the_user_settle_an_ambiguous_number(read, column):
    assert read("a;b\n1.500;2,5\n")["a"].item() == 1500
    assert read("a;b\n1.500;2.5\n", decimal="comma")["a"].item() == 1.5
    assert column("1.500", "12", decimal="comma") == [1500, 12]
    assert column("1.500", "12", decimal="point") == [1.5, 12]
    assert column("1.500", "2.250", separator=",") == [1.5, 2.25]
    assert column("1.125", "2", separator=",") == [1.125, 2]
    with pytest.raises(InputError, match="ambiguous"):
        column("1.500", "980", separator=",")


def test_the_column_then_the_user_settle_the_order_of_a_date(column):
    assert column("01/02/2024", date_order="day-first") == [date(2024, 2, 1)]
    assert column("01/02/2024", date_order="month-first") == [date(2024, 1, 2)]
    assert column("01/02/2024", "13/02/2024", date_order="month-first")[0] == date(2024, 2, 1)


@given(st.lists(st.integers(-(10**12), 10**12), min_size=1), st.sampled_from([",.", ".,", " ,"]))
def test_grouped_amounts_come_back_exactly(cents, marks):
    with Path("t.csv").open("w") as file:
        print("id;x", file=file)
        for amount in cents:
            print(f"a;{amount / 100:,.2f}".translate(str.maketrans(",.", marks)), file=file)
    assert read_table("t.csv")["x"].to_list() == [amount / 100 for amount in cents]


@pytest.mark.parametrize("code", ["007", "12345678901234567"])
def test_codes_stay_text_unless_the_user_says_otherwise(column, code):
    with pytest.warns(SurestatWarning, match="holds codes .* --number 'x'"):
        assert column(*["12"] * 600, code)[-2:] == ["12", code]
    assert column("12", code, number=("X",)) == [12, int(code)]


def test_words_for_a_gap_are_counted(column):
    with pytest.warns(SurestatWarning, match="6 cells were read as missing, .*'Unknown'"):
        found = column("1", "Unknown", "**", "#N/A", "-", "?", "Unknown", "NA", "2")
    assert found == [1, *[None] * 7, 2]


@pytest.mark.filterwarnings("ignore:.*read as missing")
@pytest.mark.parametrize(
    ("cells", "options", "values"),
    [
        (["1", "Lost", "2"], {"missing": ("lost",)}, [1, None, 2]),
        (["1.5", "-999.0", "2.5"], {"missing": ("-999",)}, [1.5, None, 2.5]),
        (["1.5", "inf"], {"missing": ("inf",)}, [1.5, None]),
        (["1", "#DIV/0!"], {"missing": ("#DIV/0!",)}, [1, None]),
        (["EU", "NA"], {"missing": ("NA",)}, ["EU", None]),
        (["10", "None"], {"missing": ("none",)}, [10, None]),
        (["10", "None", "None"], {"zero": ("none",)}, [10, 0, 0]),
        (["1 kg", "2.5 kg", "5kg"], {"number": ("x",)}, [1, 2.5, 5]),
        (["24-01-15"], {"date_order": "year-first"}, [date(2024, 1, 15)]),
    ],
)
def test_an_option_settles_each_doubt_about_cells(column, cells, options, values):
    assert column(*cells, **options) == values


def test_text_is_kept_as_written(column):
    assert column("1.50", "NA", "oops", "", text=("x",)) == ["1.50", "NA", "oops", None]


def test_letter_case_is_style_in_a_word_but_not_in_a_code(column):
    with pytest.warns(SurestatWarning, match="read as one level"):
        assert column("Pass", "PASS", "fail", "Pass") == ["Pass", "Pass", "fail", "Pass"]
    with pytest.warns(SurestatWarning, match="count as different"):
        assert column("Aa", "aa", "AA") == ["Aa", "aa", "AA"]
    with pytest.warns(SurestatWarning, match="count as different"):
        assert column("N123AB", "n123ab", "N123AB") == ["N123AB", "n123ab", "N123AB"]


def test_repeated_cells_are_converted_once_and_keep_their_rows(column):
    assert column(*["1 000,5", "", "2"] * 3000) == [1000.5, None, 2] * 3000
    assert column(*["yes", "NA"] * 3000) == [True, None] * 3000
    assert column(*["31/1/2024", ""] * 3000) == [date(2024, 1, 31), None] * 3000


@pytest.mark.parametrize(
    ("first", "cells", "values"),
    [
        (["A", "1"], ["1", "2.50"], ["1", "2.50"]),
        (["yes", "maybe"], ["yes", "no"], ["yes", "no"]),
        ([True, False], ["1", "0"], [True, False]),
        ([1, 0], ["true", "false"], [1, 0]),
        ([1.5], ["007", "8"], [7, 8]),
        (["north", None], ["EU", "NA"], ["EU", None]),
        ([None], ["a", "b"], ["a", "b"]),
    ],
)
def test_a_second_table_takes_the_types_of_the_first(column, first, cells, values):
    found = column(*cells, like=pl.DataFrame({"X": first}))
    assert (found, type(found[0])) == (values, type(values[0]))


@pytest.mark.parametrize("first", ["a", True, 1.5, date(2024, 1, 1), timedelta(1)])
def test_an_empty_column_takes_the_type_of_the_first_table(read, first):
    like = pl.DataFrame({"x": [first]})
    assert read("n,x\n1,\n2,NA\n", like=like)["x"].dtype == like["x"].dtype


def test_a_second_table_takes_the_spellings_of_the_first(column):
    with pytest.warns(SurestatWarning, match="read as one level"):
        found = column("7", "PARIS", "Rome", like=pl.DataFrame({"x": ["007", "Paris"]}))
    assert found == ["007", "Paris", "Rome"]


def test_a_lone_word_is_refused_where_the_first_table_has_numbers(column):
    with pytest.raises(InputError, match="row 2, column 'x': 'high' is not a number"):
        column("high", like=pl.DataFrame({"x": [1.5]}))
