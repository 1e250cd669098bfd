"""Ridge and kernel ridge regression, for which one eigendecomposition replaces every refit.

The data flow from a feature space (`linear`, `kernel`) through its `spectrum` to the sets at one
penalty (`scores`, `window`), and from there to the sets when the penalty is tuned (`penalties`,
`envelope`, `bracket`, `tuning`). `estimators` holds the public classes.
"""
