"""One reader for each kind of file: delimited text, workbooks, Parquet and numpy arrays."""
