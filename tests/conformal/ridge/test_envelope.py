import numpy as np
import pytest
from numpy.testing import assert_array_equal

from surestat.conformal._ridge.envelope import Parabolas, lower_envelope
from surestat.conformal._sets.sets import Sets


def test_the_envelope_is_the_lowest_parabola():
    # Small whole numbers make many of them equal, tangent or concurrent.
    curves = Parabolas(*np.random.default_rng(0).integers(1, 4, (3, 200, 6)).astype(float))
    far = np.full(200, np.inf)
    rows, lowest, start, stop = lower_envelope(curves, np.zeros(200), -far, far)
    assert_array_equal(
        Sets.from_pieces(200, rows, start, stop).split(), [[[-np.inf, np.inf]]] * 200
    )
    for y in np.linspace(-9, 9, 73):
        here = (start <= y) & (y <= stop)
        assert curves(y)[rows[here], lowest[here]] == pytest.approx(
            curves(y).min(axis=1)[rows[here]]
        )
