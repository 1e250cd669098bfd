"""Tables in and out, and the HTML report.

A CSV file or a sheet is read in three steps: its cells as text, the table among them, then a type
for each column in use. A file that can be read in two ways is refused; an option then decides.
"""

from surestat.files._arrays import is_array_file, read_arrays
from surestat.files._format import Format
from surestat.files._read import open_table, read_pair, read_rows, read_table
from surestat.files._report import write_report
from surestat.files._safe import all_or_none, check_writable, replacing
from surestat.files._source import Request, Source
from surestat.files._write import check_table_path, write_table

__all__ = [
    "Format",
    "Request",
    "Source",
    "all_or_none",
    "check_table_path",
    "check_writable",
    "is_array_file",
    "open_table",
    "read_arrays",
    "read_pair",
    "read_rows",
    "read_table",
    "replacing",
    "write_report",
    "write_table",
]
