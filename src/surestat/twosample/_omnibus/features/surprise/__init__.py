"""How surprising each cell is, given its column and the rest of its row.

A few dozen wrong cells hardly move the mean of any bounded feature. To find them, each column is
predicted from the others, on the pooled rows without their labels, and the test asks whether the
worst-predicted rows lie in one sample.
"""
