"""Full conformal ridge and kernel ridge regression, from one eigendecomposition and no refit.

The closed form at one penalty is that of Vovk, Gammerman and Shafer (2005), Algorithmic Learning in
a Random World. The data flow from a feature space (`linear`, `kernel`) through its `spectrum` to
the sets at one penalty (`scores`, `screening`), and from there to the sets when the penalty is
tuned (`penalties`, `envelope`, `tuning`). `fit` chooses the solver.
"""
