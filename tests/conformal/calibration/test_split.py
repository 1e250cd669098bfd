import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from surestat.conformal._calibration.split import FOR_INTERVALS, split_rows


@pytest.mark.parametrize(
    ("rows", "scored"),
    [(2, 0), (17, 8), (18, 9), (60, 19), (500, 99), (5000, 599), (50_000, 4999), (400_000, 19_999)],
)
def test_how_many_rows_are_scored(rows, scored):
    parts = split_rows(np.zeros(rows, dtype=int), FOR_INTERVALS, np.random.default_rng(0))
    assert [len(part) for part in parts] == [rows - scored, scored]


@settings(deadline=None, derandomize=True)
@given(st.lists(st.integers(1, 200), max_size=8))
def test_every_row_has_one_role_and_nine_rows_in_a_group_are_enough(others):
    sizes = np.array([60, *others])
    groups = np.repeat(np.arange(len(sizes)), sizes)
    fitting, scored = split_rows(groups, FOR_INTERVALS, np.random.default_rng(0))
    assert_array_equal(np.sort([*fitting, *scored]), np.arange(len(groups)))
    assert (np.bincount(groups[scored], minlength=len(sizes))[sizes >= 9] >= 9).all()
