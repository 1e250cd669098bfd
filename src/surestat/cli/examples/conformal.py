"""The diabetes study of Efron, Hastie, Johnstone and Tibshirani (2004), as scikit-learn has it."""

import polars as pl

COMMANDS = (
    "predict patients.csv new-patients.csv --target progression --keep patient "
    "--out predictions.csv --report predictions.html",
)

_NAMES = ("age", "sex", "bmi", "pressure", "tc", "ldl", "hdl", "tch", "ltg", "glucose")


def tables() -> dict[str, pl.DataFrame]:
    """Return 342 patients to learn from and 100 to predict, with their progress after a year."""
    from sklearn.datasets import load_diabetes

    X, y = load_diabetes(return_X_y=True, scaled=False)
    patients = pl.DataFrame(X, schema=_NAMES, orient="row").with_columns(progression=y)
    patients = patients.with_row_index("patient", offset=1)
    return {"patients.csv": patients[:342], "new-patients.csv": patients[342:]}
