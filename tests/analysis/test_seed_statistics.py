import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy import stats

from analysis.statistics import seed_statistics as statistics
from benchmarks.seed_coverage import coverage

OURS = np.array([[0.1, 0.5, 1.0, 0.0], [0.3, 0.5, 0.8, 0.0], [0.2, 0.9, 0.6, 0.4]])
THEIRS = np.array([[0.2, 0.4, 0.9, 0.0], [0.0, 0.5, 0.7, 0.0]])
scores = arrays(float, st.tuples(st.integers(1, 7), st.just(3)), elements=st.sampled_from([0, 0.25, 0.5, 1]))


def test_values_worked_by_hand():
    assert statistics.interquartile_mean(OURS).value == pytest.approx(100 * (0.2 + 0.3 + 0.4 + 0.5 + 0.5 + 0.6) / 6)
    assert statistics.probability_of_improvement(OURS, THEIRS).value == pytest.approx((4.5 + 5 + 3 + 4) / 24)
    assert statistics.performance_profile(OURS, np.array([0, 0.5])).mean(axis=0) == pytest.approx([10 / 12, 4 / 12])


def test_the_intervals_of_means_are_students_and_welchs():
    ours, theirs = np.array([61.0, 64, 70]), np.array([50.0, 52, 51, 58])
    assert statistics.mean(ours)[1:] == pytest.approx(stats.ttest_1samp(ours, 0).confidence_interval())
    welch = stats.ttest_ind(ours, theirs, equal_var=False).confidence_interval()
    assert statistics.difference(ours, theirs)[1:] == pytest.approx(welch)


def test_too_few_seeds_and_seeds_that_agree_give_no_interval():
    assert statistics.mean(np.array([1.0, 2])) == (1.5, None, None)
    assert statistics.mean(np.full(5, 0.3)).low is None
    assert statistics.probability_of_improvement(np.ones((4, 2)), np.zeros((9, 2))) == (1, None, None)
    assert statistics.probability_of_improvement(np.ones((5, 2)), np.zeros((9, 2))) == (1, 5 / 6, 1)


@given(scores, scores)
def test_the_probability_of_improvement_is_mann_and_whitneys_and_is_symmetric(ours, theirs):
    value, low, high = statistics.probability_of_improvement(ours, theirs)
    assert value == pytest.approx(stats.mannwhitneyu(ours, theirs).statistic.mean() / len(ours) / len(theirs))
    if low is not None:
        assert 0 <= low <= value <= high <= 1
        assert statistics.probability_of_improvement(theirs, ours) == pytest.approx((1 - value, 1 - high, 1 - low))


def test_intervals_hold_when_a_seed_is_lucky_on_all_tasks_at_once():
    held = coverage("luck of the whole run", 5, 200)
    assert held.pop("stratified bootstrap") < 0.5
    assert min(held.values()) > 0.9
