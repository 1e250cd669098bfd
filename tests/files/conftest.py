from pathlib import Path

import pytest
import xlsxwriter

from surestat.files import Format, read_table


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def read():
    """Save text or bytes as a file, and read it back as a table."""

    def read(content, *, name="t.csv", columns=None, like=None, **format):
        Path(name).write_bytes(content.encode() if isinstance(content, str) else content)
        return read_table(name, columns=columns, like=like, format=Format(**format))

    return read


@pytest.fixture
def column(read):
    """Read cells as the second column of a file, and return its values."""

    def column(*cells, separator=";", **options):
        lines = [f"id{separator}x", *(f'r{i}{separator}"{cell}"' for i, cell in enumerate(cells))]
        return read("\n".join(lines), **options)["x"].to_list()

    return column


@pytest.fixture
def workbook():
    """Save sheets of rows as book.xlsx, with their corner at the given row and column."""

    def workbook(corner=(0, 0), **sheets):
        with xlsxwriter.Workbook("book.xlsx", {"default_date_format": "dd/mm/yyyy"}) as book:
            for name, rows in sheets.items():
                sheet = book.add_worksheet(name)
                sheet.add_write_handler(tuple, lambda s, i, j, f, *_: s.write_formula(i, j, *f))
                for i, row in enumerate(rows):
                    sheet.write_row(corner[0] + i, corner[1], row)
        return "book.xlsx"

    return workbook
