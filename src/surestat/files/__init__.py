"""Tables in and out, and the HTML report.

A CSV file or a sheet is read in three steps: its cells as text, the table among them, then a type
for each column in use. A file that can be read in two ways is refused; an option then decides.
"""

from surestat._core.data.file_format import Format
from surestat.files._formats.arrays import is_array_file, read_arrays
from surestat.files._output.report import write_report
from surestat.files._output.safe import all_or_none, check_writable, replacing
from surestat.files._output.write import check_table_path, write_table
from surestat.files._paths import files_read, would_read
from surestat.files._read import (
    open_table,
    read_pair,
    read_rows,
    read_table,
    read_together,
    read_untouched,
)
from surestat.files._source import Selection, Source

__all__ = [
    "Format",
    "Selection",
    "Source",
    "all_or_none",
    "check_table_path",
    "check_writable",
    "files_read",
    "is_array_file",
    "open_table",
    "read_arrays",
    "read_pair",
    "read_rows",
    "read_table",
    "read_together",
    "read_untouched",
    "replacing",
    "would_read",
    "write_report",
    "write_table",
]
