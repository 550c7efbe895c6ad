import numpy as np
import pytest
from pytest import approx
from scipy import stats

from whyrec.metrics import student
from whyrec.metrics.estimates import Mean, harmonic_mean

FIRST, SECOND = np.random.default_rng(0).random((2, 30))


def test_an_interval_is_students():
    assert Mean.of(FIRST).estimate().interval() == approx(tuple(stats.ttest_1samp(FIRST, 0).confidence_interval()))


def test_a_paired_test_is_students():
    difference = Mean.of(FIRST).estimate().minus(Mean.of(SECOND).estimate())
    theirs = stats.ttest_rel(FIRST, SECOND)
    assert difference.p_value() == approx(theirs.pvalue, rel=1e-5)
    assert difference.interval() == approx(tuple(theirs.confidence_interval()), rel=1e-5)


def test_a_run_does_not_differ_from_itself():
    estimate = Mean.of(FIRST).estimate()
    assert estimate.minus(estimate).p_value() == 1


def test_a_mean_over_nobody_is_undefined():
    assert Mean.of(FIRST, FIRST > 1).estimate() is None


def test_the_errors_of_ratios_roots_and_f1_agree_with_the_jackknife():
    totals, other, weights = np.random.default_rng(1).random((3, 400))

    def figures(users):
        ratio, plain = Mean(totals[users], weights[users]).estimate(), Mean.of(other[users]).estimate()
        return ratio, ratio.root(), harmonic_mean(ratio, plain)

    without_each = np.array([[each.value for each in figures(np.arange(400) != user)] for user in range(400)])
    expected = np.sqrt(399 * without_each.var(axis=0))
    assert [each.standard_error() for each in figures(slice(None))] == approx(expected, rel=0.01)


@pytest.mark.parametrize("degrees", [1, 2, 3, 9, 30, 1_000, 1_000_000])
def test_students_distribution_equals_scipys(degrees):
    assert student.critical_value(degrees) == pytest.approx(stats.t.ppf(0.975, degrees), rel=1e-8)
    for t in 0, 0.3, -2, 6, 25:
        assert student.two_tails(t, degrees) == pytest.approx(2 * stats.t.sf(abs(t), degrees), rel=1e-7, abs=0)
