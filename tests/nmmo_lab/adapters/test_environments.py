import subprocess
import sys

import numpy as np
import pytest
from pettingzoo.test import parallel_api_test, parallel_seed_test

import nmmo_lab
from nmmo_common.errors import UserError
from nmmo_sim.actions import HEADS, Head
from nmmo_sim.padded import padded_arrays
from nmmo_sim.picture import POLICY_COLOURS, rgb
from nmmo_sim.worlds import derive_seed
from tests.helpers import ROOT, code_blocks

SMALL = {"num_agents": 12, "num_npcs": 20, "num_maps": 2, "task_size": 8, "max_episode_length": 28}


@pytest.mark.filterwarnings("error::UserWarning")
@pytest.mark.parametrize(
    "make",
    [
        lambda: nmmo_lab.parallel_env(**SMALL),
        lambda: nmmo_lab.parallel_env(reward_wrapper="swift", **SMALL),
        lambda: nmmo_lab.team_env(3, **SMALL),
        lambda: nmmo_lab.team_env({"few": [7], "many": [*range(1, 7), *range(8, 13)]}, **SMALL),
    ],
)
def test_pettingzoos_own_tests_pass(make):
    parallel_api_test(make(), 100)
    parallel_seed_test(make, 100)


def test_each_agent_ends_once_and_observations_lie_in_their_space():
    env, endings = nmmo_lab.parallel_env(statistics=True, **SMALL), {}
    observations, _ = env.reset(seed=np.int64(1))
    env.action_space(1).seed(0)
    for tick in range(1, 29):
        actions = {np.int32(agent): env.action_space(agent).sample() for agent in env.agents}
        observations, rewards, terminated, truncated, infos = env.step(actions)
        assert all(env.observation_space(agent).contains(view) for agent, view in observations.items())
        for agent in (agent for agent in observations if terminated[agent] or truncated[agent]):
            assert agent not in endings
            assert (terminated[agent], truncated[agent]) == (rewards[agent] == -1, rewards[agent] != -1)
            assert infos[agent]["episode"]["length"] == tick
            endings[agent] = terminated[agent]
    assert (len(endings), set(endings.values()), env.agents) == (12, {True, False}, [])


def test_an_action_may_be_numpy_integers_of_any_width_or_a_row():
    results = []
    for action in (
        {"Move": {"Direction": 1}},
        {"Move": {"Direction": np.uint8(1)}},
        np.where(np.arange(12) == Head.MOVE, 1, -1),
    ):
        env = nmmo_lab.parallel_env(**SMALL)
        before = env.reset(seed=1)[0]
        results.append([view["Tile"][0, 0] for view in env.step(dict.fromkeys(env.agents, action))[0].values()])
    assert results[0] == results[1] == results[2] != [view["Tile"][0, 0] for view in before.values()]
    with pytest.raises(UserError, match="Agent 1's action"):
        env.step({1: "north"})


def test_a_reward_wrapper_by_name_shapes_rewards_and_closes_options():
    plain, shaped = (
        nmmo_lab.parallel_env(**SMALL),
        nmmo_lab.parallel_env(reward_wrapper="takeru", reward_settings={"explore_bonus_weight": 5}, **SMALL),
    )
    extra = set()
    for env in (plain, shaped):
        env.reset(seed=1)
    for _ in range(8):
        (_, before, *_), (views, after, *_) = (
            env.step({a: {"Move": {"Direction": a % 4}} for a in env.agents}) for env in (plain, shaped)
        )
        extra |= {round(after[agent] - before[agent], 6) for agent in after}
    assert {0, 5} <= extra <= {0, 5, 10, 15}
    assert all(view["ActionTargets"]["GiveGold"]["Price"].sum() == 1 for view in views.values())


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"reward_wrapper": "takero"}, "takeru"),
        ({"render_mode": "human"}, "rgb_array"),
        ({"reward_wrapper": "takeru", "reward_settings": {"disable_giv": 1}}, "disable_give"),
    ],
)
def test_a_bad_option_is_refused(options, message):
    with pytest.raises(UserError, match=message):
        nmmo_lab.parallel_env(**options)


def test_both_engines_draw_the_same_picture_with_every_agent_in_its_place():
    pictures = []
    for engine in ("native", "nmmo"):
        env = nmmo_lab.parallel_env(engine=engine, render_mode="rgb_array", **SMALL)
        env.reset(seed=1)
        views = env.step({})[0]
        pictures.append(env.render())
    np.testing.assert_array_equal(*pictures)
    assert all(
        tuple(pictures[0][tuple(4 * (view["Tile"][112, :2] - 15))]) == rgb(POLICY_COLOURS[0]) for view in views.values()
    )


def test_padded_and_compact_vectors_agree_with_single_worlds_through_deaths_and_resets():
    padded, compact = (nmmo_lab.vector_env(2, layout, **SMALL) for layout in ("padded", "compact"))
    single, rng = nmmo_lab.parallel_env(**SMALL), np.random.default_rng(0)
    (arrays, info), (frame, rows_info), _ = padded.reset(3), compact.reset(3), single.reset(derive_seed(3, 1))
    births = deaths = 0
    for _ in range(62):
        actions, places = rng.integers(5, size=(2, 12, len(HEADS))), (frame.agents["world"], frame.agents["id"] - 1)
        arrays, *results, info = padded.step(actions)
        frame, *rows, rows_info = compact.step(actions[places])
        places = frame.agents["world"], frame.agents["id"] - 1
        np.testing.assert_equal([array[places] for array in (*results, info["alive"])], [*rows, rows_info["alive"]])
        np.testing.assert_array_equal(arrays["Entity"][places], padded_arrays(frame, compact.task_vectors)["Entity"])
        assert np.count_nonzero(arrays["AgentId"]) == len(frame)

        views = single.step(dict(enumerate(actions[1], 1)))[0] if single.agents else single.reset()[0]
        assert single.agents == (np.flatnonzero(info["alive"][1]) + 1).tolist()
        assert all((arrays["Tile"][1, agent - 1] == view["Tile"]).all() for agent, view in views.items())
        births, deaths = births + info["born"].sum(), deaths + results[1].sum()
    assert births == 48
    assert deaths
    assert padded.observation_space.contains(arrays)
    with pytest.raises(UserError, match=r"should be integers \(2, 12, 12\)"):
        padded.step(actions[0])


def test_a_team_outlives_its_members_and_sums_their_rewards():
    options = SMALL | {"max_episode_length": 400}
    teams, single, rng = nmmo_lab.team_env(4, **options), nmmo_lab.parallel_env(**options), np.random.default_rng(0)
    teams.reset(seed=2)
    single.reset(seed=2)
    sizes, ended = set(), []
    while teams.agents:
        actions = rng.integers(5, size=(3, 4, len(HEADS)))
        views, rewards, terminated, truncated, _ = teams.step({team: actions[int(team[-1])] for team in teams.agents})
        own_views, own_rewards, died, *_ = single.step(dict(enumerate(actions.reshape(12, -1), 1)))
        alive = [agent in died and not died[agent] for agent in range(1, 13)]
        assert teams.state()[:, -1].tolist() == alive
        assert teams.state_space.contains(teams.state())
        for team, view in views.items():
            members = teams.teams[team]
            assert teams.observation_space(team).contains(view)
            assert view["Alive"].tolist() == [alive[agent - 1] for agent in members]
            assert rewards[team] == pytest.approx(sum(own_rewards.get(agent, 0) for agent in members))
            assert all(
                (view["Entity"][i] == own_views[agent]["Entity"]).all()
                for i, agent in enumerate(members)
                if agent in own_views
            )
            assert terminated[team] == (not view["Alive"].any())
            sizes.add(view["Alive"].sum())
            ended += [team] * (terminated[team] + truncated[team])
    assert len(sizes) > 3
    assert sorted(ended) == teams.possible_agents


@pytest.mark.parametrize("teams", [5, {"a": [1, 2]}, {"a": [*range(1, 13)], "b": [1]}])
def test_teams_must_hold_every_agent_once(teams):
    with pytest.raises(UserError, match="teams"):
        nmmo_lab.team_env(teams, **SMALL)


def test_no_environment_imports_torch():
    program = f"""
import sys
from nmmo_lab import *
options = {SMALL | {"reward_wrapper": "swift"}}
for env in (parallel_env(**options), team_env(2, **options), vector_env(1, **options), puffer_env(**options)):
    env.reset()
assert "torch" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", program], check=True)


@pytest.mark.parametrize(
    "name", ["pettingzoo_loop", "vector_loop", "team_qmix", "pufferlib_vector", "supersuit_vector"]
)
def test_the_examples_run(name):
    printed = subprocess.check_output([sys.executable, ROOT / "examples" / f"{name}.py"], text=True)
    assert int(printed.split()[0]) > 0
    assert "nan" not in printed


def test_the_docs_show_the_vector_example_as_it_is():
    example = (ROOT / "examples" / "vector_loop.py").read_text()
    assert example.partition("\n\n")[2] in code_blocks("integrations.md", "python")
