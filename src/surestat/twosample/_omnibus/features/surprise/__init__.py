"""How surprising each cell is, given its column and the rest of its row.

A pipeline fault is seldom a small shift of every row. It is forty rows whose distance no longer
fits their route. Sums of smooth, bounded features cannot see that, so each column is predicted from
the others, on the pooled rows without their labels, and the test asks whether the worst-predicted
rows lie in one sample.
"""
