import numpy as np
import pytest

from surestat import InputError, NoEstimateError, lifetest
from tests.lifetest.cases import (
    DISTRIBUTIONS,
    IGNITERS,
    LINEAR,
    RECIPROCAL,
    grid,
)

RISING = grid([1, 2, 4, 2, 5, 7, 5, 7, 9])


@pytest.mark.parametrize("family", DISTRIBUTIONS)
@pytest.mark.parametrize(
    ("gamma", "shape"), [(0, "constant"), ("auto", "constant"), (0.5, "varying")]
)
@pytest.mark.parametrize(
    ("data", "message"),
    [
        (grid([0] * 9), r"no failures.*at least 0\.7411"),
        (grid([10] * 9), "no survivors"),
        (grid([0, 0, 10, 0, 10, 10, 10, 10, 10]), "separation"),
        (grid([0, 0, 0, 2, 5, 7, 10, 10, 10]), "separation"),
        (grid([0, 0, 2, 0, 0, 5, 0, 0, 8]), "failures only at the top stress, x = 1"),
        (grid([2, 10, 10, 5, 10, 10, 8, 10, 10]), "survivors only at the lowest stress"),
        (grid([5, 7, 9, 2, 5, 7, 1, 2, 4]), "fall with time"),
        (grid([10, 10, 10, 2, 5, 7, 0, 0, 0]), "fall with time"),
        (grid([2, 5, 7] * 3), "do not rise"),
        (RISING | {"time": np.full(9, 7.3)}, "only one inspection time, 7.3.*fix the shape"),
        (RISING | {"time": 3 ** -RISING["x"]}, "tied to the stress"),
        (RISING | {"x": np.full(9, 0.1)}, "'x' has only one level"),
    ],
)
def test_no_estimate(data, message, family, gamma, shape):
    with pytest.raises(NoEstimateError, match=message):
        lifetest.fit(data, stress=LINEAR, family=family, gamma=gamma, shape=shape)


def test_stresses_that_cannot_be_told_apart():
    with pytest.raises(NoEstimateError, match="change together"):
        lifetest.fit(RISING | {"y": 1 - RISING["x"]}, stress=LINEAR | {"y": "linear"})
    with pytest.raises(NoEstimateError, match="no failures where x = 0,"):
        lifetest.fit(grid([0, 2, 4, 0, 5, 7, 0, 7, 9]), stress={"x": "category"})


def test_a_varying_shape_needs_two_times_at_two_stresses():
    data = RISING | {
        "tested": [10, 10, 10, 10, 0, 0, 10, 0, 0],
        "failed": [1, 2, 4, 2, 0, 0, 5, 0, 0],
    }
    data["x"] = np.tile([0, 1, 1], 3)
    assert lifetest.fit(data, stress=LINEAR).gamma == 0.3
    with pytest.raises(NoEstimateError, match="do not identify a varying shape"):
        lifetest.fit(data, stress=LINEAR, shape="varying")
    steep = grid([0, 2, 4, 5, 5, 7, 10, 7, 9]) | {"x": data["x"]}
    with pytest.raises(
        NoEstimateError, match="varying shape and gamma 0 the best fit is not finite"
    ):
        lifetest.fit(steep, stress=LINEAR, shape="varying")


def test_a_gamma_whose_optimum_is_a_step_is_refused_and_the_default_avoids_it():
    data = grid([1, 0, 0, 0, 0, 20, 0, 20, 20], 20)
    for gamma in (0.3, 1):
        with pytest.raises(NoEstimateError, match=r"step function.*smaller gamma"):
            lifetest.fit(data, stress=LINEAR, family="loglogistic", gamma=gamma)
    assert lifetest.fit(data, stress=LINEAR, family="loglogistic").gamma == 0


@pytest.mark.parametrize(
    ("column", "value", "message"),
    [
        ("failed", 11, "no more failures than the 10 tested"),
        ("failed", -1, "whole number"),
        ("failed", 0.5, "whole number"),
        ("failed", None, "a gap"),
        ("tested", np.inf, "whole number"),
        ("time", -3, "0 or above"),
        ("time", np.nan, "a gap"),
        ("time", "soon", "'soon'"),
        ("kelvin", -300, "absolute zero"),
    ],
)
def test_bad_values_name_their_row(column, value, message):
    data = {name: cells.tolist() for name, cells in IGNITERS.items()}
    data[column][6] = value
    with pytest.raises(InputError, match=message) as error:
        lifetest.fit(data, stress={"kelvin": "arrhenius-C"})
    assert f"Column {column!r}" in str(error.value)
    assert "row index 6" in str(error.value)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"stress": {"kelvin": "arrhenius"}}, "temperature unit"),
        ({"stress": {"kelvin": "eyring"}}, "choose one of"),
        ({"stress": ["kelvin"]}, "each column's law"),
        ({"stress": {"kelvn": "linear"}}, "Did you mean 'kelvin'"),
        ({"stress": {"time": "power"}}, "two roles"),
        ({"stress": RECIPROCAL, "use": {"kelvin": -5}}, "above 0"),
        ({"observed": "one-shot", "tested": None}, "name the column that counts"),
        ({"family": "gamma"}, "family is"),
        ({"family": "exponential", "shape": 2}, "exponential's is 1"),
        ({"shape": -1}, "shape is -1"),
        ({"gamma": -0.1}, "gamma is -0.1"),
        ({"gamma": 50}, "at most 10"),
        ({"gamma": "best"}, "'auto', 'tuned'"),
    ],
)
def test_bad_options(options, message):
    with pytest.raises(InputError, match=message):
        lifetest.fit(IGNITERS, **options)


def test_empty_and_oversized_tables():
    with pytest.raises(InputError, match="no devices"):
        lifetest.fit({"time": [], "failed": [], "tested": []})
    with pytest.raises(InputError, match=r"observed='exact'.*observed='one-shot'"):
        lifetest.fit({"time": [1, 2], "failed": [0, 1]})
    serial = {"time": np.ones(50_000), "failed": np.zeros(50_000), "id": np.arange(50_000)}
    with pytest.raises(InputError, match="limit is 200"):
        lifetest.fit(serial, observed="one-shot", stress={"id": "category"})
