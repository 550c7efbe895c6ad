"""The cells of a column, read as ids, numbers or times."""
