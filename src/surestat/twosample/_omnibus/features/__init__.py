"""Features that are fitted without the labels, and their sums over bins of rows."""
