"""The regression model on a set of cells, and that model at fitted parameters."""
