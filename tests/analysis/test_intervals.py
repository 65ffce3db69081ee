"""The intervals of one evaluation's scores, against exact cases and simulated matches whose true scores are known."""

import numpy as np
import pytest
from scipy import stats

from analysis.statistics.intervals import Lives, Sample, episodes_needed
from analysis.statistics.iqm import interquartile_mean
from benchmarks.uncertainty import match, measure, simulations


@pytest.mark.parametrize(
    ("population", "copies", "episodes_by_seed", "by_episode"),
    [
        ("mixed", 10, [2], True),  # Most tasks are drawn never or once.
        ("mixed", 4, [4], True),
        ("mixed", 2, [1, 1, 1, 1], True),
        ("mixed", 2, [8, 8, 8], False),
        ("mixed", 2, [2, 16], True),
        ("rare successes", 2, [32], True),
        ("rare failures", 4, [16], True),
        ("maps matter most", 2, [4], True),
        ("one task", 2, [8], True),
    ],
)
def test_intervals_cover_and_equal_policies_are_seldom_called_different(
    population, copies, episodes_by_seed, by_episode
):
    trials = 400
    outcomes = measure(simulations()[population], copies, episodes_by_seed, trials, by_episode)
    assert len(outcomes["score"]) == 2 * trials  # Both of a trial's scores have an interval.
    assert np.mean(outcomes.pop("different")) <= 0.015
    assert min(np.mean(covered) for covered in outcomes.values() if covered) >= 0.93


def test_with_enough_episodes_the_figures_are_no_more_cautious_than_they_say():
    outcomes = measure(simulations()["mixed"], 3, [100], 500)
    assert 0.93 <= np.mean(outcomes["score"]) <= 0.975
    assert 0.003 <= np.mean(outcomes["different"]) <= 0.018


@pytest.mark.parametrize("successes", [0, 1, 7, 20])
def test_one_all_or_nothing_task_gets_clopper_and_pearsons_interval(successes):
    progress = (np.arange(20) < successes).astype(float)
    zeros = np.zeros(20, int)
    seeds = [Lives(seed, rounds=1, round=zeros, task=zeros, progress=progress) for seed in (1, 2)]
    estimate = Sample(seeds, num_tasks=1, by_episode=False).estimate(np.ones(1))

    exact = stats.binomtest(2 * successes, 40).proportion_ci()
    assert (estimate.low, estimate.high) == pytest.approx((exact.low, exact.high))


@pytest.mark.parametrize("trim", ["exact", "whole_values"])
def test_the_iqm_of_a_multiple_of_four_values_is_the_trimmed_mean(trim):
    values = np.random.default_rng(0).random(40)
    assert interquartile_mean(values, trim) == pytest.approx(100 * stats.trim_mean(values, 0.25))


def test_the_iqm_of_five_values_depends_on_how_they_are_trimmed():
    values = np.array([0, 0.1, 0.2, 0.6, 1])
    assert interquartile_mean(values) == pytest.approx((0.75 * 10 + 20 + 0.75 * 60) / 2.5)
    assert interquartile_mean(values, trim="whole_values") == pytest.approx((10 + 20 + 60) / 3)


def test_the_episodes_said_to_do_draw_every_task_and_far_fewer_do_not():
    needed = episodes_needed(np.full(63, 1 / 63), seats=[32] * 4)
    population = simulations()["mixed"]
    rng = np.random.default_rng(0)

    def fraction_complete(episodes):
        matches = [match(population, rng, 4, [episodes], True) for _ in range(200)]
        return np.mean([all(sample.sampled.all() for sample in samples) for samples in matches])

    assert fraction_complete(needed) >= 0.93
    assert fraction_complete(needed * 2 // 3) < 0.7
