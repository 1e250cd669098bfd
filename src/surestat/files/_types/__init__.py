"""From a column of text, or of a declared type, to numbers, dates, booleans or categories."""
