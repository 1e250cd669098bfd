"""Models whose fit is not linear in the response: lasso, Huber, smooth losses and quantiles.

One idea serves them all. A new row with residual s acts on the training problem only through its
*pull*, loss'(s): the fit to all n + 1 rows minimises the training objective minus pull * z'b, and
belongs to the candidate y = z'b + s. So every new row starts from the same training fit, at pull
zero, and the fit is followed outward in both directions. No candidate needs a refit.
"""
