"""Two tables that come with scikit-learn.

They are the diabetes study of Efron, Hastie, Johnstone and Tibshirani (2004), and the iris flowers
of Anderson and Fisher (1936).
"""

import polars as pl

COMMANDS = (
    "predict patients.csv new-patients.csv --target progression --by sex --keep patient "
    "--out predictions.csv --report predictions.html",
    "predict flowers.csv new-flowers.csv --target species --out species.csv",
)

_NAMES = ("age", "sex", "bmi", "pressure", "tc", "ldl", "hdl", "tch", "ltg", "glucose")


def tables() -> dict[str, pl.DataFrame]:
    """Return patients with their progress after a year, and flowers with their species."""
    from sklearn.datasets import load_diabetes, load_iris

    X, y = load_diabetes(return_X_y=True, scaled=False)
    patients = pl.DataFrame(X, schema=_NAMES, orient="row").with_columns(progression=y)
    patients = patients.with_row_index("patient", offset=1)

    # The sepals alone leave two of the species in doubt, which the sets then show.
    iris = load_iris()
    flowers = pl.DataFrame(iris.data[:, :2], schema=("sepal length", "sepal width"), orient="row")
    flowers = flowers.with_columns(species=iris.target_names[iris.target])
    flowers = flowers.sample(fraction=1, shuffle=True, seed=0)
    return {
        "patients.csv": patients[:342],
        "new-patients.csv": patients[342:],
        "flowers.csv": flowers[:110],
        "new-flowers.csv": flowers[110:],
    }
