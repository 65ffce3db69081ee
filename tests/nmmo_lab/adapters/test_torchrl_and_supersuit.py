import copy
import pickle
import runpy

import numpy as np
import pytest
import supersuit
import torch
from gymnasium.vector.utils import batch_space, iterate

import nmmo_lab
from nmmo_common.errors import UserError
from nmmo_lab.adapters.wrappers import ForSuperSuit, ForTorchRL
from nmmo_sim.reference.package import nmmo
from tests.helpers import ROOT
from tests.nmmo_lab.adapters.test_games import HILL, RACE, TINY

# The fog kills some agents, and the others are cut off.
FOGGY = TINY | {"num_npcs": 8, "max_episode_length": 19, "death_fog_tick": 0}
COPIES = [copy.deepcopy, lambda env: pickle.loads(pickle.dumps(env))]


def play_on(env, ticks, seed):
    """Into later episodes."""
    rng, steps = np.random.default_rng(seed), []
    for _ in range(ticks):
        if hasattr(env, "num_worlds"):
            steps.append(env.step(rng.integers(4, size=env.action_space.shape)))
        elif env.agents:
            steps.append(env.step({a: rng.integers(4, size=env.action_space(a).shape or 12) for a in env.agents}))
        else:
            steps.append(env.reset())
    return steps


@pytest.mark.parametrize("copied", COPIES)
@pytest.mark.parametrize(
    "make",
    [
        lambda: nmmo_lab.parallel_env(statistics=True, reward_wrapper="neurips23_start_kit", seed=1, **FOGGY),
        lambda: nmmo_lab.team_env(seed=1, **HILL | {"game": "king_of_the_hill,race_to_center"}, max_episode_length=9),
        lambda: nmmo_lab.vector_env(2, seed=1, **FOGGY),
    ],
)
def test_a_copy_plays_on_alike_and_apart(make, copied):
    env = make()
    np.testing.assert_equal(copied(env).reset(), env.reset())
    play_on(env, 5, 0)
    twin = copied(env)
    np.testing.assert_equal(play_on(twin, 18, 1), play_on(env, 18, 1))


@pytest.mark.cluster
def test_a_copy_of_worlds_in_workers_gets_workers_of_its_own():
    env = nmmo_lab.vector_env(2, vectorization="multiprocessing", **FOGGY)
    env.reset(1)
    twin, expected = copy.deepcopy(env), play_on(env, 22, 1)
    env.close()
    np.testing.assert_equal(play_on(twin, 22, 1), expected)
    twin.close()


@pytest.mark.parametrize("make", [nmmo_lab.nmmo_env, lambda **game: nmmo_lab.parallel_env(engine="nmmo", **game)])
def test_the_real_nmmo_can_be_copied_until_it_is_reset(make):
    env = make(**FOGGY)
    np.testing.assert_equal(COPIES[1](env).reset(1)[0], env.reset(1)[0])
    with pytest.raises(UserError, match="before its first reset"):
        copy.deepcopy(env)


def test_nmmos_own_classes_name_actions_and_options():
    action, results = nmmo.action, []
    real = nmmo_lab.nmmo_env(**HILL)
    for chosen in (
        {"Move": {"Direction": 1}, "Comm": {"Token": 4}},
        {action.Move: {action.Direction: 1}, action.Comm: {action.Token: 4}},
        {action.Move: {action.Direction: action.South}, action.Comm: {action.Token: action.Token.edges[4]}},
    ):
        env = nmmo_lab.parallel_env(**HILL)
        env.reset(seed=1)
        results.append([view["Entity"] for view in env.step(dict.fromkeys(env.agents, chosen))[0].values()])
    real.reset(seed=1)
    expected = [view["Entity"] for view in real.step(dict.fromkeys(real.agents, chosen))[0].values()]
    np.testing.assert_equal(results, [expected] * 3)


@pytest.mark.parametrize(
    ("actions", "message"), [({99: {}}, "no agent 99"), ({1: {"move": {"Direction": 1}}}, "no action move.Direction")]
)
def test_unknown_agents_and_action_names_are_ignored_with_a_warning(actions, message):
    warned, idle = nmmo_lab.parallel_env(**TINY), nmmo_lab.parallel_env(**TINY)
    warned.reset(seed=1)
    idle.reset(seed=1)
    with pytest.warns(UserWarning, match=message):
        views = warned.step(actions)[0]
    np.testing.assert_equal(views, idle.step({})[0])


def test_bad_input_is_refused_and_changes_nothing():
    single, teams, vector = nmmo_lab.parallel_env(**TINY), nmmo_lab.team_env(4, **TINY), nmmo_lab.vector_env(1, **TINY)
    for env in (single, teams, vector):
        env.reset(seed=1)
    wrong_actions = [{"Move": {"Direction": value}} for value in (np.inf, np.nan, 1.5, "1", [1], None, int)]
    wrong_actions += [{"Move": 1}, [0] * 11, [0.5] * 12, np.zeros((12, 1)), None]
    wrong_rows = [np.zeros((4, 12)), np.full((4, 12), np.nan), np.zeros((3, 12), int), [[0], [0, 1]], {}, None]
    for call, argument, message in (
        *((single.step, {1: action}, "Agent 1's action") for action in wrong_actions),
        *((teams.step, {"team_0": rows}, "should be integers") for rows in wrong_rows),
        *((env.step, [[0] * 12] * 8, "should be a dict") for env in (single, teams)),
        *((env.reset, seed, "whole number") for env in (single, teams, vector) for seed in (1.5, np.inf, "a", [1])),
        (teams.step, {"team_2": np.zeros((4, 12), int)}, "no team 'team_2'"),
        (vector.step, [[[0], [0, 1]]], "should be integers"),
        (lambda map_id: single.reset(map_id=map_id), 1.5, "map_id is 1.5"),
        (lambda options: teams.reset(options=options), {"map_id": 1.5}, "map_id is 1.5"),
        (lambda options: single.reset(options=options), {"game": "sandwich"}, "no game in tasks called 'sandwich'"),
        (lambda options: single.reset(options=options), [1], "should be a dict"),
        *((lambda t: nmmo_lab.team_env(t, **TINY), t, "whole size") for t in (4.0, [[1, 2]], {"a": 3}, {"a": [1.5]})),
    ):
        with pytest.raises(UserError, match=message):
            call(argument)
    assert single.game.tick == teams.game.tick == vector.games[0].tick == 0
    assert single.step({1: {"Move": {"Direction": 10**30}}, 2: np.ones(12)})[0].keys() == {*range(1, 9)}


@pytest.mark.filterwarnings("ignore:PettingZoo in TorchRL")
@pytest.mark.parametrize(
    "make",
    [
        lambda: nmmo_lab.parallel_env(**FOGGY),
        pytest.param(lambda: nmmo_lab.team_env(2, **FOGGY), marks=pytest.mark.cluster),
    ],
)
def test_torchrls_rollout_is_the_episode_itself_through_deaths(make):
    from torchrl.envs import PettingZooWrapper, check_env_specs

    env, twin = PettingZooWrapper(ForTorchRL(make()), use_mask=True, done_on_any=False, return_state=True), make()
    [group], everyone = env.group_map, twin.possible_agents
    torch.manual_seed(0)
    check_env_specs(env)
    ticks = env.rollout(200, tensordict=env.reset(seed=1), auto_reset=False)
    twin.reset(seed=1)
    for tick in ticks:
        assert tick[group, "mask"].tolist() == [agent in twin.agents for agent in everyone]
        rows = [row.to_dict() if group == "agent" else row.numpy() for row in tick[group, "action"]]
        views, rewards, terminated, truncated, _ = twin.step(dict(zip(everyone, rows, strict=True)))
        after = tick["next", group][tick[group, "mask"]]
        np.testing.assert_array_equal(after["observation", "Entity"], [view["Entity"] for view in views.values()])
        for key, expected in (("reward", rewards), ("terminated", terminated), ("truncated", truncated)):
            assert after[key].flatten().tolist() == pytest.approx(list(expected.values()))
        np.testing.assert_array_equal(tick["next", "state"], twin.state())
    assert not twin.agents and not ticks[-1][group, "mask"].all()


def test_the_torchrl_example_runs(capsys):
    with pytest.warns(UserWarning, match="PettingZoo in TorchRL"):
        runpy.run_path(str(ROOT / "examples" / "torchrl_rollout.py"))
    assert int(capsys.readouterr().out.split()[0]) > 0


@pytest.mark.parametrize(
    ("game", "skip", "processes"),
    [(FOGGY, 1, 0), (FOGGY, 2, 0), (RACE, 3, 0), pytest.param(FOGGY, 1, 2, marks=pytest.mark.cluster)],
)
def test_supersuits_vectorizer_gives_each_copys_own_episodes_through_deaths(game, skip, processes):
    def make():
        return supersuit.frame_skip_v0(nmmo_lab.parallel_env(**game), skip)

    envs = supersuit.concat_vec_envs_v1(supersuit.pettingzoo_env_to_vec_env_v1(ForSuperSuit(make())), 2, processes)
    twin, space, deaths, episodes = make(), batch_space(envs.action_space, 16), 0, 0
    envs.reset(seed=1)
    twin.reset(seed=2)
    space.seed(0)
    for _ in range(24):
        actions = space.sample()
        arrays, *results, infos = envs.step(actions)
        views, *expected, _ = twin.step(dict(enumerate(list(iterate(envs.action_space, actions))[8:], 1)))
        assert [info["acted"] for info in infos[8:]] == [agent in views for agent in range(1, 9)]
        for ours, theirs, of_the_dead in zip(results, expected, (0, True, False), strict=True):
            assert ours[8:].tolist() == pytest.approx([float(theirs.get(agent, of_the_dead)) for agent in range(1, 9)])
        if not twin.agents:
            assert ("result" in infos[8]) == (game is RACE)
            views, episodes = twin.reset()[0], episodes + 1
        assert all((arrays["Entity"][7 + agent] == view["Entity"]).all() for agent, view in views.items())
        deaths += (results[0] < -0.5).sum()
    envs.close()
    assert deaths and episodes
