"""The public scikit-learn estimators, each a thin layer over a solver.

`base` holds what every estimator does, `intervals` the methods of every regressor, and `encoded`
what the models with a design matrix share.
"""
