"""Homotopy methods for the models whose fit is not linear in y: lasso, Huber and quantiles.

A new row z with residual s enters the optimality conditions only through its loss derivative
eta = loss'(s), which is also its dual variable. The fit to all n + 1 rows minimises the training
objective minus eta z'b, and belongs to the candidate y = z'b + s. So every new row starts from the
training fit, at eta = 0, and the solution path is followed in both directions. No candidate needs
a refit. For the lasso this is the method of Lei (2019), arXiv 1708.00427.
"""
