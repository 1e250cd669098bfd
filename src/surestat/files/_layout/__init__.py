"""Finding the table among the cells of a text file or a sheet: its header and its last row."""
