"""The statistics over training seeds, against values worked by hand, SciPy's tests and simulation."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy import stats

from analysis.statistics.seed_statistics import (
    difference,
    mean,
    performance_profile,
    pooled_iqm,
    probability_of_improvement,
)
from benchmarks.seed_coverage import coverage

# Scores are [runs, tasks].
OURS = np.array([[0.1, 0.5, 1.0, 0.0], [0.3, 0.5, 0.8, 0.0], [0.2, 0.9, 0.6, 0.4]])
THEIRS = np.array([[0.2, 0.4, 0.9, 0.0], [0.0, 0.5, 0.7, 0.0]])
SCORES_WITH_TIES = arrays(float, st.tuples(st.integers(1, 7), st.just(3)), elements=st.sampled_from([0, 0.25, 0.5, 1]))


def test_the_iqm_is_the_mean_of_the_middle_half_of_all_runs_and_tasks():
    assert pooled_iqm(OURS).value == pytest.approx(100 * np.mean([0.2, 0.3, 0.4, 0.5, 0.5, 0.6]))


def test_the_probability_of_improvement_counts_a_tie_as_half_a_win():
    wins_by_task = [4.5, 5, 3, 4]  # Each is out of 6 pairs of runs.
    assert probability_of_improvement(OURS, THEIRS).value == pytest.approx(sum(wins_by_task) / 24)


def test_a_profile_counts_the_scores_strictly_above_each_threshold():
    profile = performance_profile(OURS, np.array([0, 0.5])).mean(axis=0)
    assert profile == pytest.approx([10 / 12, 4 / 12])


def test_the_intervals_of_means_are_students_and_welchs():
    ours = np.array([61.0, 64, 70])
    theirs = np.array([50.0, 52, 51, 58])

    _, low, high = mean(ours)
    assert (low, high) == pytest.approx(stats.ttest_1samp(ours, 0).confidence_interval())
    _, low, high = difference(ours, theirs)
    assert (low, high) == pytest.approx(stats.ttest_ind(ours, theirs, equal_var=False).confidence_interval())


def test_too_few_seeds_and_seeds_that_agree_give_no_interval():
    assert mean(np.array([1.0, 2])) == (1.5, None, None)
    assert mean(np.full(5, 0.3)).low is None
    assert probability_of_improvement(np.ones((4, 2)), np.zeros((9, 2))) == (1, None, None)


def test_groups_that_lie_apart_allow_for_one_more_run_that_loses():
    assert probability_of_improvement(np.ones((5, 2)), np.zeros((9, 2))) == (1, 5 / 6, 1)


@given(SCORES_WITH_TIES, SCORES_WITH_TIES)
def test_the_probability_of_improvement_is_mann_and_whitneys_and_is_symmetric(ours, theirs):
    value, low, high = probability_of_improvement(ours, theirs)
    mean_u = stats.mannwhitneyu(ours, theirs).statistic.mean()
    assert value == pytest.approx(mean_u / len(ours) / len(theirs))
    if low is not None:
        assert 0 <= low <= value <= high <= 1
        assert probability_of_improvement(theirs, ours) == pytest.approx((1 - value, 1 - high, 1 - low))


def test_intervals_hold_when_a_seed_is_lucky_on_all_tasks_at_once():
    """This is the case in which rliable's stratified bootstrap fails."""
    fraction_held = coverage("luck of the whole run", 5, 200)
    assert fraction_held.pop("stratified bootstrap") < 0.5
    assert min(fraction_held.values()) > 0.9
