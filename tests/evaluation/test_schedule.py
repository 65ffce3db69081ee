import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from evaluation.protocol.schedule import Schedule, game_order, rotation
from nmmo_sim.settings import EnvSettings


@given(st.integers(0, 10**9), st.integers(1, 7), st.integers(0, 12))
def test_in_each_cycle_every_player_holds_every_team_once_and_its_teams_are_numbered_in_turn(seed, players, spare):
    teams = players + spare
    owners, earlier = np.stack([rotation(seed, episode, players, teams) for episode in range(3 * players)], axis=1)
    assert (np.sort(owners.reshape(3, players, teams), axis=1) == np.arange(players)[:, None]).all()
    assert all(np.ptp(np.bincount(own, minlength=players)) <= 1 for own in owners)
    for player in range(players):
        in_turn = np.concatenate([np.sort(row[own == player]) for own, row in zip(owners, earlier, strict=True)])
        assert in_turn.tolist() == list(range(3 * teams))


@given(st.lists(st.integers(1, 5), min_size=1, max_size=5), st.integers(1, 4))
def test_games_are_dealt_exactly_by_weight_and_a_longer_deal_begins_with_a_shorter(weights, rounds):
    order = game_order(weights, rounds * sum(weights))
    assert np.bincount(order).tolist() == [rounds * weight for weight in weights]
    assert game_order(weights, 3 * len(order))[: len(order)].tolist() == order.tolist()


def test_teams_stay_whole_each_game_rotates_by_itself_and_the_opponent_sits_only_where_there_are_winners():
    setups = EnvSettings(game="sandwich,tasks", num_agents=21).setups
    lineups = [Schedule(setups, 4, 2, seed=5, against_last=True).lineup(episode) for episode in range(4)]
    assert [lineup.setup for lineup in lineups] == [0, 1, 0, 1]
    assert all(len({*lineups[0].players[team[0] - 1 : team[-1]]}) == 1 for team in setups[0].teams)
    assert (lineups[0].players + lineups[2].players == 1).all()
    assert not lineups[1].players.any()
