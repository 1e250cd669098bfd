"""What people use today for intervals and label sets, each as ``fit(X, y) -> predict(X_new)``.

None is tuned. LightGBM has 200 trees at rate 0.05, with leaves scaled to the rows; CatBoost stops
early; the split methods calibrate on a quarter of the rows.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

LEVEL = 0.9
Predict = Callable[[pd.DataFrame], Any]


def mapie_cv_plus(X: pd.DataFrame, y: Any) -> Predict:
    """MAPIE's CV+ with five folds, on LightGBM."""
    from lightgbm import LGBMRegressor
    from mapie.regression import CrossConformalRegressor

    model = CrossConformalRegressor(LGBMRegressor(**_boosting(len(y))), LEVEL, cv=5, random_state=0)
    model.fit_conformalize(X, y)
    return lambda new: model.predict_interval(new)[1][..., 0]


def mapie_quantile(X: pd.DataFrame, y: Any) -> Predict:
    """MAPIE's conformalized quantile regression, on LightGBM."""
    from lightgbm import LGBMRegressor
    from mapie.regression import ConformalizedQuantileRegressor

    cut = len(y) * 3 // 4
    booster = LGBMRegressor(objective="quantile", alpha=0.5, **_boosting(len(y)))
    model = ConformalizedQuantileRegressor(booster, LEVEL).fit(X[:cut], y[:cut])
    model.conformalize(X[cut:], y[cut:])
    return lambda new: model.predict_interval(new)[1][..., 0]


def crepes_forest(X: pd.DataFrame, y: Any) -> Predict:
    """Crepes on a random forest's out-of-bag residuals, normalized by its trees' variance."""
    from crepes import WrapRegressor
    from crepes.extras import DifficultyEstimator
    from sklearn.ensemble import RandomForestRegressor

    def numbers(rows: pd.DataFrame) -> Any:
        return pd.get_dummies(rows).astype(float).fillna(X.median(numeric_only=True)).to_numpy()

    rows = numbers(X)
    model = WrapRegressor(RandomForestRegressor(oob_score=True, random_state=0))
    model.fit(rows, y)
    spread = DifficultyEstimator().fit(X=rows, learner=model.learner, scaler=True, oob=True)
    model.calibrate(rows, y, de=spread, oob=True)
    return lambda new: model.predict_int(numbers(new), confidence=LEVEL)


def catboost_normalized(X: pd.DataFrame, y: Any) -> Predict:
    """Split conformal intervals on CatBoost's predicted mean and standard deviation."""
    from catboost import CatBoostRegressor

    text = list(X.select_dtypes("category"))
    cut, stop = len(y) * 3 // 4, len(y) * 3 // 5
    model = CatBoostRegressor(
        loss_function="RMSEWithUncertainty",
        learning_rate=0.08,
        cat_features=text,
        early_stopping_rounds=30,
        thread_count=1,
        verbose=False,
        allow_writing_files=False,
    )

    def as_text(rows: pd.DataFrame) -> pd.DataFrame:
        return rows.astype(dict.fromkeys(text, str))

    model.fit(as_text(X[:stop]), y[:stop], eval_set=(as_text(X[stop:cut]), y[stop:cut]))
    mean, variance = model.predict(as_text(X[cut:])).T
    scores = np.sort(np.abs(y[cut:] - mean) / np.sqrt(variance))
    radius = scores[int(np.ceil(LEVEL * (len(scores) + 1))) - 1]

    def predict(new: pd.DataFrame) -> Any:
        mean, variance = model.predict(as_text(new)).T
        return mean[:, None] + np.outer(radius * np.sqrt(variance), [-1, 1])

    return predict


def mapie_split_sets(X: pd.DataFrame, y: Any) -> Predict:
    """MAPIE's split conformal label sets with its smallest score, LAC, on LightGBM."""
    from lightgbm import LGBMClassifier
    from mapie.classification import SplitConformalClassifier

    cut = len(y) * 3 // 4
    model = SplitConformalClassifier(LGBMClassifier(**_boosting(len(y))), LEVEL, prefit=False)
    model.fit(X[:cut], y[:cut]).conformalize(X[cut:], y[cut:])
    return lambda new: model.predict_set(new)[1][..., 0]


def mapie_cross_sets(X: pd.DataFrame, y: Any) -> Predict:
    """MAPIE's cross-conformal label sets with five folds, on LightGBM."""
    from lightgbm import LGBMClassifier
    from mapie.classification import CrossConformalClassifier

    booster = LGBMClassifier(**_boosting(len(y)))
    model = CrossConformalClassifier(booster, LEVEL, cv=5, random_state=0).fit_conformalize(X, y)
    return lambda new: model.predict_set(new)[1][..., 0]


def _boosting(rows: int) -> dict[str, Any]:
    return {
        "n_estimators": 200,
        "learning_rate": 0.05,
        "num_leaves": int(np.clip(rows // 40, 4, 31)),
        "min_child_samples": int(np.clip(rows // 50, 5, 20)),
        "n_jobs": 1,
        "verbose": -1,
    }
