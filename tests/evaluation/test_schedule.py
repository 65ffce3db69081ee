"""Which game each episode plays, and who sits where."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from evaluation.protocol.schedule import Schedule, game_order, rotate_teams, shuffle_seats
from nmmo_sim.settings import EnvSettings

SEEDS = st.integers(0, 10**9)


def players_of_seats(seed, episode, num_players):
    players, _ = shuffle_seats(seed, episode, num_players, num_agents=128)
    return players


@given(seed=SEEDS, num_players=st.integers(1, 128))
def test_seats_are_shared_equally_and_the_spare_ones_rotate(seed, num_players):
    seatings = [players_of_seats(seed, episode, num_players) for episode in range(num_players)]
    seats_held = np.array([np.bincount(players, minlength=num_players) for players in seatings])  # [episodes, players]
    assert np.ptp(seats_held) <= 1
    assert (seats_held.sum(axis=0) == 128).all()


def test_seats_are_shuffled_in_each_episode():
    seatings = {players_of_seats(seed, episode, 2).tobytes() for seed in (1, 2) for episode in range(5)}
    assert len(seatings) == 10


@given(seed=SEEDS, num_players=st.integers(1, 7), spare_teams=st.integers(0, 12))
def test_in_each_cycle_every_player_holds_every_team_once(seed, num_players, spare_teams):
    num_teams = num_players + spare_teams
    for cycle in range(3):
        episodes = range(cycle * num_players, (cycle + 1) * num_players)
        players = np.array([rotate_teams(seed, episode, num_players, num_teams)[0] for episode in episodes])
        for holders_of_one_team in players.T:
            assert sorted(holders_of_one_team) == list(range(num_players))
        for players_of_one_episode in players:
            assert np.ptp(np.bincount(players_of_one_episode, minlength=num_players)) <= 1


@given(seed=SEEDS, num_players=st.integers(1, 7), spare_teams=st.integers(0, 12))
def test_the_teams_that_a_player_holds_are_numbered_in_turn(seed, num_players, spare_teams):
    num_teams = num_players + spare_teams
    episodes = [rotate_teams(seed, episode, num_players, num_teams) for episode in range(3 * num_players)]
    for player in range(num_players):
        numbers = []
        for players, num_earlier_teams in episodes:
            numbers += sorted(num_earlier_teams[players == player])
        assert numbers == list(range(3 * num_teams))


@given(weights=st.lists(st.integers(1, 5), min_size=1, max_size=5), rounds=st.integers(1, 4))
def test_games_are_dealt_exactly_by_weight_and_a_longer_deal_begins_with_a_shorter(weights, rounds):
    order = game_order(weights, rounds * sum(weights))
    assert np.bincount(order).tolist() == [rounds * weight for weight in weights]
    assert game_order(weights, 3 * len(order))[: len(order)].tolist() == order.tolist()


def test_a_mix_keeps_teams_whole_rotates_each_game_by_itself_and_seats_the_opponent_only_in_contests():
    setups = EnvSettings(game="sandwich,tasks", num_agents=21).setups
    schedule = Schedule(setups, episodes=4, num_players=2, seed=5, last_is_opponent=True)
    lineups = [schedule.lineup(episode) for episode in range(4)]
    assert [lineup.setup for lineup in lineups] == [0, 1, 0, 1]

    first_sandwich, first_tasks, second_sandwich, _ = lineups
    for ids in setups[0].teams:
        assert len({first_sandwich.players[agent - 1] for agent in ids}) == 1
    assert (second_sandwich.players == 1 - first_sandwich.players).all()
    assert (first_tasks.players == 0).all()
