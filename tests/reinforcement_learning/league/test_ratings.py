"""The results of episodes between players, and the ratings that follow from them."""

import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from reinforcement_learning.league.episode_results import EpisodeResult, wins_by_progress, wins_in_contest
from reinforcement_learning.league.ratings import Rating, Ratings

TEAMS_OF_PLAYERS = st.lists(st.integers(1, 4), min_size=2, max_size=4)


def test_ratings_agree_with_the_worked_example_of_glicko():
    ratings = Ratings(learners=["player"])
    ratings.load_state_dict({"player": [1500, 200], "a": [1400, 30], "b": [1550, 100], "c": [1700, 300]})
    wins = np.zeros((4, 4))
    wins[0, 1] = wins[2, 0] = wins[3, 0] = 1  # The player beats a, and loses to b and c.
    ratings.record(EpisodeResult(["player", "a", "b", "c"], wins))
    assert ratings["player"] == pytest.approx(Rating(1464.1, 151.4), abs=0.1)


def test_progress_is_compared_agent_by_agent():
    wins = wins_by_progress(np.array([0, 1, 0, 1, 2]), np.array([0.9, 0.5, 0.5, 0.1, 0.5]))
    np.testing.assert_allclose(wins, [[0, 3.5 / 4, 0.75], [0.5 / 4, 0, 0.25], [0.25, 0.75, 0]])


def test_a_contest_is_one_game_with_the_winner_and_a_draw_if_undecided():
    owners = np.array([0, 1, 2])
    np.testing.assert_equal(wins_in_contest(owners, owners == 1), [[0, 0, 0], [1, 0, 1], [0, 0, 0]])
    np.testing.assert_equal(wins_in_contest(owners, np.zeros(3, bool)), 0.5 - 0.5 * np.eye(3))


@given(TEAMS_OF_PLAYERS, st.integers(0, 2))
def test_more_teams_bring_no_more_wins_by_chance(teams_of_players, num_winners):
    owners = np.repeat(np.arange(len(teams_of_players)), teams_of_players)
    teams = np.arange(len(owners))
    outcomes = [np.isin(teams, winners) for winners in itertools.combinations(teams, num_winners)]
    for wins_of in (wins_in_contest, lambda owners, won: wins_by_progress(owners, won.astype(float))):
        total = sum(wins_of(owners, won) for won in outcomes)
        np.testing.assert_allclose(total, total.T)


@pytest.mark.parametrize("learners_teams", [1, 4, 7])
def test_ratings_find_the_true_chances_whatever_the_seating(learners_teams):
    rng = np.random.default_rng(0)
    odds = {"weak": 1 / 4, "equal": 1, "strong": 3}  # of one of its teams against one of the learner's
    owners = (np.arange(8) >= learners_teams).astype(int)
    ratings = Ratings(learners=["learner"])
    estimates = []
    for name in list(odds) * 800:
        strengths = np.where(owners, odds[name], 1)
        winner = rng.choice(8, p=strengths / strengths.sum())
        ratings.record(EpisodeResult(["learner", name], wins_in_contest(owners, np.arange(8) == winner)))
        estimates.append([ratings.win_probability("learner", member) for member in odds])
    np.testing.assert_allclose(np.mean(estimates[600:], axis=0), [0.8, 0.5, 0.25], atol=0.06)


def test_ratings_follow_a_learner_that_improves_late():
    ratings = Ratings(learners=["learner"])
    for learner_wins, episodes in ((0.2, 1000), (0.8, 50)):
        for _ in range(episodes):
            ratings.record(EpisodeResult(["learner", "fixed"], np.array([[0, learner_wins], [1 - learner_wins, 0]])))
        assert ratings.win_probability("learner", "fixed") == pytest.approx(learner_wins, abs=0.06)
    assert ratings.win_probability("learner", "stranger") == 0.5
