"""The predictors behind the surprise scores, each against a plain one."""

from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy import stats
from scipy.spatial import KDTree

from surestat._core.data.columns import Column
from surestat._core.data.tables import to_columns
from surestat.twosample._omnibus.features import neighbours
from surestat.twosample._omnibus.features.chunks import Chunk
from surestat.twosample._omnibus.features.encoding import fit_encoding
from surestat.twosample._omnibus.features.surprise import contexts, variables
from surestat.twosample._omnibus.features.surprise.scores import Exceedances, Score, fit_surprise
from surestat.twosample._omnibus.features.surprise.segments import fit_segments
from surestat.twosample._omnibus.statistics.standardise import Standardiser
from surestat.twosample._omnibus.statistics.tails import Tails, count_tails, tail_statistic
from surestat.twosample._resampling.bins import assign_rows
from tests.twosample.omnibus.shipments import shipments


@pytest.fixture(scope="module")
def fit():
    table = shipments(np.random.default_rng(0), 3000)
    columns = to_columns(table, "x")
    encoding, _ = fit_encoding(columns, [column.kind for column in columns])
    return table, *fit_surprise(columns, encoding, 3000)


@given(arrays(float, st.integers(2, 400), elements=st.integers(-150, 150).map(float)))
def test_the_hash_table_counts_each_value_as_a_dictionary_does(values):
    fitting = values[::2]
    variable = variables.fit_number(0, Column(0, "number", fitting), 0.0, 1.0, 4)
    codes, counts = variable.read(values).codes, Counter(fitting)
    found = np.where(codes == variables.SINGLE, 1, variable.counts[codes])
    assert found.tolist() == [max(counts[value], 1) for value in values]


def test_residuals_are_those_of_least_squares_on_the_other_columns(fit):
    _, model, fitted = fit
    additive = model.additive
    design = additive.terms(fitted.readings).astype(float)
    for i, j in enumerate(additive.full):
        codes, values = fitted.readings[j]
        present = codes != variables.GAP
        response = np.interp(values, model.variables[j].knots, additive.full[j].response)[present]
        others = np.delete(design, additive.terms.spans[j], axis=0).T[present]
        expected = response - others @ np.linalg.lstsq(others, response)[0]
        assert np.abs(fitted.residuals[i, present] - expected).mean() < 0.003 * response.std()
        assert not fitted.residuals[i, ~present].any()
    again = additive.residuals(fitted.readings)
    for own, scored in zip(again, additive.scored, strict=True):
        if scored.partner is None:
            i = list(additive.full).index(scored.target)
            np.testing.assert_allclose(own, fitted.residuals[i], atol=1e-3)


def test_a_context_is_the_column_that_determines_another_and_counts_leave_the_row_out(fit):
    table, model, fitted = fit
    depot, zone = map(table.columns.get_loc, ("depot", "zone"))
    (found,) = (context for context in model.contexts if context.target.variable == zone)
    assert found.context[0].variable == depot
    first = contexts._count(found.target, found.context[:1], fitted.readings)
    others = table.groupby("depot").zone.transform("size") - 1
    prior = (table.groupby("zone").zone.transform("size") + 0.5) / len(table)
    expected = (others + contexts._PRIOR_ROWS * prior) / (others + contexts._PRIOR_ROWS)
    probability = first.probability(first.target(fitted.readings), fitted.readings, 1)
    np.testing.assert_allclose(probability, expected, rtol=1e-5)


def test_segment_sums_equal_those_of_the_rows_that_meet_both_conditions(fit):
    _, model, fitted = fit
    segments, bins = fit_segments(model, fitted), np.random.default_rng(0).integers(0, 9, 3000)
    totals = np.zeros((8, segments.chosen.shape[1]))
    for chunk in Chunk.cut(bins, 8, totals.shape[1]):
        segments.add_up(totals, chunk)
    t, a, b = segments.chosen
    features = segments.responses[t] * segments.masks[a] * segments.masks[b]
    np.testing.assert_allclose(totals, (bins == np.arange(8)[:, None]) @ features.T, atol=1e-2)
    for target, first, second in segments.chosen.T:
        used = {segments.conditions[k].variable for k in (first, second) if k}
        assert segments.targets[target][0] not in used


@given(arrays(np.float32, st.integers(5, 300), elements=st.integers(-20, 20).map(float)))
def test_each_tail_is_all_the_rows_at_or_above_some_value(values):
    tails = Exceedances(np.zeros(len(values), int), values, np.arange(len(values)))
    tails = tails.take(tails.ranking())
    assert tails.values.tolist() == sorted(values, reverse=True)
    counts = count_tails(tails, [Score("high", 0)], tails.rows, len(values))["surprising rows"]
    assert len(counts.labels)
    for members in counts.counts.T:
        np.testing.assert_array_equal(members, values >= values[members > 0].min())


@pytest.mark.parametrize(("x_rows", "in_x"), [(4096, 0), (4096, 5), (1024, 18)])
def test_the_tail_statistic_is_near_the_binomial_likelihood_ratio(x_rows, in_x):
    bins = assign_rows([(0, x_rows)], [(0, 8192 - x_rows)], np.random.default_rng(0))
    counts, share = np.zeros((len(bins.in_x), 1)), x_rows / 8192
    counts[:in_x], counts[in_x - 24 :] = 1, 1
    scores = Standardiser.of(bins)
    found = tail_statistic(Tails(counts, np.array([[0, 24]])), scores)(scores.labellings.observed())
    expected = 2 * (stats.binom.logpmf(in_x, 24, in_x / 24) - stats.binom.logpmf(in_x, 24, share))
    assert found[0] == pytest.approx(expected, rel=0.15)


def test_nearest_neighbours_agree_with_a_tree_at_every_scale():
    rng = np.random.default_rng(0)
    points = rng.normal(size=(600, 3)) * 0.01 ** rng.integers(0, 3, (600, 1)) + 1
    found = np.linalg.norm(points[neighbours._nearest_neighbours(points)] - points, axis=2)
    expected = KDTree(points).query(points, neighbours._NEIGHBOURS + 1)[0][:, 1:]
    np.testing.assert_allclose(np.sort(found.T), expected, rtol=1e-3)
