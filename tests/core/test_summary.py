import json
from dataclasses import dataclass

import numpy as np
import pytest

from surestat import Guarantee
from surestat._core.reporting.plotting import label, new_figure
from surestat._core.reporting.result import to_json
from surestat._core.reporting.summary import Summary, Table, format_number

HOSTILE = "<script>[/b]$x^$\x1b[31m"
SUMMARY = Summary(
    "Title",
    HOSTILE,
    Guarantee("none", "Nothing."),
    [Table("Numbers", ("name", "value"), [(HOSTILE, 1.5), ("b", 1234567)]), Table("Empty", (), [])],
)


@pytest.mark.parametrize(
    ("value", "text"),
    [(0.000123456, "0.0001235"), (12345.6, "12,346"), (-0.0, "0"), (np.inf, "inf"), (np.nan, "-")],
)
def test_numbers_are_short(value, text):
    assert format_number(value) == text


def test_text_leads_with_the_answer_and_ends_with_the_guarantee():
    assert SUMMARY.text().splitlines() == [
        r"<script>[/b]$x^$\x1b[31m",
        "",
        "Numbers",
        "  name                          value",
        r"  <script>[/b]$x^$\x1b[31m        1.5",
        "  b                         1,234,567",
        "",
        "Guarantee (none): Nothing.",
    ]


def test_users_text_stays_text_in_pages_and_plots():
    assert "<script>" not in SUMMARY.html()
    assert SUMMARY.html().count("&lt;script&gt;") == 2
    figure, (panel,) = new_figure()
    panel.plot([0, 1], label=label("_" + HOSTILE))
    (entry,) = panel.legend().get_texts()
    figure.canvas.draw()
    assert "<script>" in entry.get_text()


def test_json_is_strict_and_leaves_out_private_fields():
    @dataclass
    class Numbers:
        values: np.ndarray
        pairs: dict
        _rows: int = 0

    converted = to_json(Numbers(np.array([np.inf, -np.inf, np.nan]), {("a", 1): np.float32(2)}))
    expected = '{"values": ["inf", "-inf", null], "pairs": {"a ~ 1": 2.0}}'
    assert json.dumps(converted, allow_nan=False) == expected
