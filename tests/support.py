"""What tests of several methods share."""

import json
import pickle
from pathlib import Path

import pytest
from scipy.stats import binom

_DATA = Path(__file__).parents[2] / "shared" / "data"


def data_file(name):
    """Return a data file that is not distributed with the project, or skip the test."""
    if not (_DATA / name).exists():
        pytest.skip(f"{name} is not available")
    return _DATA / name


def rate_bounds(rate, runs, *, miss=1e-3):
    """Return the range in which a share of `runs` trials falls, but for a chance of `miss`."""
    low, high = binom.interval(1 - miss, runs, rate)
    return low / runs, high / runs


def check_result(result):
    """Check what every result promises: guarantee, text, HTML, strict JSON, pickle and plot."""
    assert result.guarantee.kind in {"finite-sample", "asymptotic", "credible", "none"}
    assert f"Guarantee ({result.guarantee.kind})" in str(result)
    assert "<script>" not in result._repr_html_()
    as_dict = result.to_dict()
    assert json.loads(json.dumps(as_dict, allow_nan=False)) == as_dict
    assert as_dict["guarantee"]["statement"] == result.guarantee.statement
    assert pickle.loads(pickle.dumps(result)).to_dict() == as_dict
    figure = result.plot()
    figure.canvas.draw()
    assert any(panel.has_data() for panel in figure.axes)
