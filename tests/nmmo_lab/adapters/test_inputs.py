"""What the environments accept, warn of and refuse."""

import numpy as np
import pytest

import nmmo_lab
from nmmo_lab import UserError
from nmmo_sim.reference.package import nmmo
from tests.nmmo_lab.adapters.support import HILL, RACE, SMALL, TINY, move_row, values_of


def after_everyone_does(action, env):
    """Return the observations after the first tick, on which every agent takes the same action."""
    env.reset(seed=1)
    observations, *_ = env.step(dict.fromkeys(env.agents, action))
    return observations


def assert_refused(message, call, *arguments, **keywords):
    with pytest.raises(UserError, match=message):
        call(*arguments, **keywords)


def test_an_action_may_be_numpy_integers_of_any_width_or_a_row():
    env = nmmo_lab.parallel_env(**SMALL)

    def top_rows(observations):
        return [tiles[0, 0] for tiles in values_of("Tile", observations)]

    at_start = top_rows(env.reset(seed=1)[0])
    moved = top_rows(after_everyone_does({"Move": {"Direction": 1}}, env))
    assert moved != at_start
    assert top_rows(after_everyone_does({"Move": {"Direction": np.uint8(1)}}, env)) == moved
    assert top_rows(after_everyone_does(move_row(1), env)) == moved
    assert_refused("Agent 1's action", env.step, {1: "north"})


def test_nmmos_own_classes_name_actions_and_options():
    real = nmmo_lab.nmmo_env(**HILL)  # nmmo makes its tokens' classes anew whenever an Env is built.
    action = nmmo.action
    by_name = {"Move": {"Direction": 1}, "Comm": {"Token": 4}}
    with_class_keys = {action.Move: {action.Direction: 1}, action.Comm: {action.Token: 4}}
    all_classes = {action.Move: {action.Direction: action.South}, action.Comm: {action.Token: action.Token.edges[4]}}

    expected = values_of("Entity", after_everyone_does(all_classes, real))
    for spelling in (by_name, with_class_keys, all_classes):
        observations = after_everyone_does(spelling, nmmo_lab.parallel_env(**HILL))
        np.testing.assert_equal(values_of("Entity", observations), expected)


@pytest.mark.parametrize(
    ("actions", "message"), [({99: {}}, "no agent 99"), ({1: {"move": {"Direction": 1}}}, "no action move.Direction")]
)
def test_unknown_agents_and_action_names_are_ignored_with_a_warning(actions, message):
    env = nmmo_lab.parallel_env(**TINY)
    env.reset(seed=1)
    with pytest.warns(UserWarning, match=message):
        observations, *_ = env.step(actions)
    np.testing.assert_equal(observations, after_everyone_does({}, nmmo_lab.parallel_env(**TINY)))


def test_bad_actions_and_resets_are_refused_and_change_nothing():
    single = nmmo_lab.parallel_env(**TINY)
    teams = nmmo_lab.team_env(4, **TINY)
    vector = nmmo_lab.vector_env(1, **TINY)
    for env in (single, teams, vector):
        env.reset(seed=1)

    for option in (np.inf, np.nan, 1.5, "1", [1], None, int):
        assert_refused("Agent 1's action", single.step, {1: {"Move": {"Direction": option}}})
    for action in ({"Move": 1}, [0] * 11, [0.5] * 12, np.zeros((12, 1)), None):
        assert_refused("Agent 1's action", single.step, {1: action})
    for rows in (np.zeros((4, 12)), np.full((4, 12), np.nan), np.zeros((3, 12), int), [[0], [0, 1]], {}, None):
        assert_refused("should be integers", teams.step, {"team_0": rows})
    for env in (single, teams):
        assert_refused("should be a dict", env.step, [[0] * 12] * 8)
    assert_refused("no team 'team_2'", teams.step, {"team_2": np.zeros((4, 12), int)})
    assert_refused("should be integers", vector.step, [[[0], [0, 1]]])

    for env in (single, teams, vector):
        for seed in (1.5, np.inf, "a", [1]):
            assert_refused("whole number", env.reset, seed)
    assert_refused("map_id is 1.5", single.reset, map_id=1.5)
    assert_refused("map_id is 1.5", teams.reset, options={"map_id": 1.5})
    assert_refused("no game in tasks called 'sandwich'", single.reset, options={"game": "sandwich"})
    assert_refused("should be a dict", single.reset, options=[1])

    assert single.game.tick == teams.game.tick == vector.games[0].tick == 0
    # A whole number is taken however large it is, and whatever its type.
    observations, *_ = single.step({1: {"Move": {"Direction": 10**30}}, 2: np.ones(12)})
    assert list(observations) == single.possible_agents


def test_a_step_before_the_first_reset_is_refused():
    assert_refused("reset", nmmo_lab.parallel_env("heldout").step, {})


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"num_map": 4}, "Did you mean 'num_maps'"),
        ({"engine": "natve"}, "Did you mean 'native'"),
        ({"reward_wrapper": "takero"}, "takeru"),
        ({"render_mode": "human"}, "rgb_array"),
        ({"reward_wrapper": "takeru", "reward_settings": {"disable_giv": 1}}, "disable_give"),
    ],
)
def test_a_bad_option_is_refused_with_the_nearest_good_one(options, message):
    assert_refused(message, nmmo_lab.parallel_env, **options)


@pytest.mark.parametrize("teams", [4.0, [[1, 2]], {"a": 3}, {"a": [1.5]}])
def test_teams_must_be_a_size_or_a_dict_of_ids(teams):
    assert_refused("whole size", nmmo_lab.team_env, teams, **TINY)


@pytest.mark.parametrize("teams", [5, {"a": [1, 2]}, {"a": [*range(1, 13)], "b": [1]}])
def test_teams_must_hold_every_agent_once(teams):
    assert_refused("teams", nmmo_lab.team_env, teams, **SMALL)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (HILL | {"teams": 2}, "teams of its own"),
        (RACE, "has no teams"),
        (HILL | {"game": "sandwich,team_battle"}, "different teams"),
        (HILL | {"curriculum": "heldout"}, "curriculum has no effect"),
        (HILL | {"reward_wrapper": "swift", "reward_settings": {"early_stop_agent_num": 2}}, "played to its end"),
        (TINY | {"reward_wrapper": "swift", "reward_settings": {"early_stop_agent_num": 8}}, "stop at once"),
        (HILL | {"rules": {"HORIZN": 3}}, "HORIZON"),
    ],
)
def test_what_would_have_no_effect_or_no_meaning_in_a_game_is_refused(options, message):
    assert_refused(message, nmmo_lab.team_env, **options)
