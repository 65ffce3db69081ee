"""The environments in games other than the default: what observations gain, revivals, winners and teams."""

from functools import partial

import numpy as np
import pytest
from pettingzoo.test import parallel_api_test

import nmmo_lab
from nmmo_sim import padded
from nmmo_sim.actions import LEFT_OUT, NUM_HEADS
from nmmo_sim.game import CentreMark, EntityColumn
from nmmo_sim.games import GAMES
from nmmo_sim.scripted.tactician import tactician
from nmmo_sim.worlds import derive_seed
from tests.nmmo_lab.adapters.support import HILL, RACE, TINY, move_row, values_of

ROW_WITH_TOKEN = NUM_HEADS + 1


def play_episode(env, seed=3, idle=()):
    """Yield the actions and the results of each tick of a `parallel_env`. The tactician plays all but the idle."""
    rng = np.random.default_rng(0)
    env.reset(seed=seed)
    while env.agents:
        actions = dict(zip(env.agents, tactician(env._arena.acting, rng), strict=True))
        yield actions, env.step({agent: row for agent, row in actions.items() if agent not in idle})


@pytest.mark.parametrize("game", [name for name in GAMES if ":" not in name])
def test_observations_lie_in_their_space_and_give_back_the_frame(game):
    ticks = 48
    options = TINY | {"game": game, "num_agents": 40 if game == "radio_raid" else 16, "max_episode_length": ticks}
    env = nmmo_lab.vector_env(1, "compact", **options)
    assert ("Game" in env.single_observation_space.spaces) == (game != "tasks")

    frame, _ = env.reset(seed=1)
    rng = np.random.default_rng(0)
    centre_marks = set()
    for tick in range(ticks):
        living = frame.select(~frame.agents["died"])
        if tick % 6 == 0 and len(living):
            observations = padded.observations(living, env.task_vectors, env._arena.extras)
            assert env.single_observation_space.contains(observations[0])
            rebuilt = padded.frame_from_observations(observations)
            for field in (*padded.GAME_FACTS, "fog", "id", "tick", "state", "tiles", "masks"):
                np.testing.assert_array_equal(rebuilt.agents[field], living.agents[field], field)
            np.testing.assert_equal(rebuilt.heard(), living.heard())
            np.testing.assert_equal(rebuilt.in_view(), living.in_view())
            centre_marks |= set(rebuilt.agents["mark"].tolist())

        actions = np.full((len(frame), ROW_WITH_TOKEN), LEFT_OUT)
        if not frame.ended.all():
            actions[~frame.ended] = tactician(frame.select(~frame.ended), rng)
        frame, *_ = env.step(actions)

    has_seen_a_centre = centre_marks != {CentreMark.NONE}
    assert has_seen_a_centre == (game in ("race_to_center", "king_of_the_hill"))


def test_the_default_game_keeps_its_spaces_under_other_rules():
    plain = nmmo_lab.parallel_env(**TINY, rules={})
    changed = nmmo_lab.parallel_env(**TINY, rules={"RESOURCE_DEPLETION_RATE": 3})
    assert plain.observation_space(1) == changed.observation_space(1)
    assert plain.action_space(1) == changed.action_space(1)
    for env, food_after_a_tick in ((plain, 95), (changed, 97)):
        env.reset(seed=1)
        *_, infos = env.step({})
        assert env.state()[:, EntityColumn.FOOD].min() == food_after_a_tick
        assert env.state().shape == (8, 33)
        assert list(infos[1]) == ["task"]


@pytest.mark.filterwarnings("error::UserWarning")
@pytest.mark.parametrize(
    "make", [partial(nmmo_lab.parallel_env, **RACE), partial(nmmo_lab.team_env, **HILL)], ids=["race", "hill"]
)
def test_pettingzoos_own_test_passes(make):
    parallel_api_test(make(), num_cycles=100)


def test_a_revived_agent_pays_for_its_death_and_is_not_terminated():
    env = nmmo_lab.parallel_env(**RACE)
    revivals = 0
    for _, (observations, rewards, terminated, truncated, infos) in play_episode(env, idle=env.possible_agents):
        assert not any(terminated.values())
        assert set(truncated.values()) == {env.game.tick == RACE["max_episode_length"]}
        for agent, observation in observations.items():
            assert (rewards[agent] == -1) == infos[agent]["revived"]
            assert observation["Entity"].any()
            revivals += infos[agent]["revived"]
    assert revivals
    assert env.game == ("race_to_center", 40, 60, True, None, 0)


def test_a_decided_game_terminates_everyone_and_only_a_wrapper_pays_for_the_outcome():
    options = HILL | {"difficulty": 5}
    plain = nmmo_lab.parallel_env(**options)
    unpaid = nmmo_lab.parallel_env(**options, reward_wrapper="takeru", reward_settings={"outcome_weight": 0})
    paid = nmmo_lab.parallel_env(**options, reward_wrapper="takeru", reward_settings={"outcome_weight": 3})
    unpaid.reset(seed=3)
    paid.reset(seed=3)
    for actions, results in play_episode(plain, seed=3):
        observations, rewards, terminated, truncated, infos = results
        assert ("result" in infos[min(actions)]) == (not plain.agents)
        _, unpaid_rewards, *_ = unpaid.step(actions)
        _, paid_rewards, *_ = paid.step(actions)

    game = plain.game
    assert (game.name, game.level, len(game.winners)) == ("king_of_the_hill", 5, 4)
    assert game.winning_score > 0
    assert all(terminated.values())
    assert not any(truncated.values())
    assert set(observations) - set(game.winners)  # Some losers lived to see it.
    for agent, info in infos.items():
        assert info["result"] == game._asdict()
        assert [rewards[agent]] == [task["reward"] for task in info["task"].values()]
        assert info["outcome"] == (game.winning_score if agent in game.winners else -1)
        assert paid_rewards[agent] - unpaid_rewards[agent] == pytest.approx(3 * info["outcome"])


def test_teams_and_vectors_agree_with_single_agents_up_to_a_win():
    single = nmmo_lab.parallel_env(**HILL)
    teams = nmmo_lab.team_env(**HILL)
    vector = nmmo_lab.vector_env(1, **HILL)
    assert teams.teams == {"team_0": [1, 2, 3, 4], "team_1": [5, 6, 7, 8]}
    world_seed = derive_seed(1, 0)
    teams.reset(world_seed)
    vector.reset(1)

    for actions, (observations, rewards, terminated, _, _) in play_episode(single, world_seed):
        rows = np.array([actions.get(agent, [LEFT_OUT] * ROW_WITH_TOKEN) for agent in single.possible_agents])
        seats = np.array(list(observations)) - 1

        arrays, vector_reward, vector_terminated, vector_truncated, _ = vector.step(rows[None])
        assert vector_terminated[0, seats].tolist() == list(terminated.values())
        assert not vector_truncated.any()
        np.testing.assert_array_equal(arrays["Communication"][0, seats], values_of("Communication", observations))

        team_results = teams.step({"team_0": rows[:4], "team_1": rows[4:]})
        team_observations, team_rewards, team_terminated, team_truncated, team_infos = team_results
        np.testing.assert_array_equal(teams.state(), single.state())
        for team, observation in team_observations.items():
            members = teams.teams[team]
            assert teams.observation_space(team).contains(observation)
            assert team_rewards[team] == pytest.approx(sum(rewards.get(agent, 0) for agent in members))
            assert team_rewards[team] == pytest.approx(vector_reward[0, np.array(members) - 1].sum())

    assert all(team_terminated.values())
    assert not any(team_truncated.values())
    assert not teams.agents
    assert teams.game == single.game == vector.games[0]
    assert teams.game.winners in teams.teams.values()
    assert max(info["outcome"].max() for info in team_infos.values()) == teams.game.winning_score
    assert teams.state_space.contains(teams.state())
    assert vector.observation_space.contains(arrays)


@pytest.mark.parametrize(("spare_teammates", "num_targets"), [(True, 0), (False, 3)])
def test_a_wrapper_closes_attacks_on_teammates(spare_teammates, num_targets):
    env = nmmo_lab.parallel_env(
        **HILL, spawn_immunity=0, reward_wrapper="takeru", reward_settings={"spare_teammates": spare_teammates}
    )
    env.reset(seed=1)
    observations, *_ = env.step({})
    mask = observations[1]["ActionTargets"]["Attack"]["Target"]
    assert mask[:-1].sum() == num_targets  # The last option is to attack nobody.
    assert mask.any()


def test_both_engines_agree_on_a_mix_and_a_reset_can_choose_its_game():
    games = ["race_to_center", "king_of_the_hill", "team_tasks"]
    options = HILL | {"game": ",".join(games), "render_mode": "rgb_array"}
    results = {"native": [], "nmmo": []}
    for engine, of_engine in results.items():
        env = nmmo_lab.team_env(engine=engine, **options)
        for game in games:
            of_engine.append(env.reset(seed=1, options={"game": game}))
            of_engine.append(env.step({"team_0": np.ones((4, ROW_WITH_TOKEN), int)}))
            of_engine.append(env.render())
            assert env.game.name == game
    np.testing.assert_equal(results["native"], results["nmmo"])


def test_only_the_nmmo_engine_takes_more_than_128_agents():
    options = TINY | {"game": "team_battle", "num_agents": 136, "num_npcs": 8, "max_episode_length": 2}
    env = nmmo_lab.parallel_env(engine="nmmo", statistics=True, reward_wrapper="swift", **options)
    env.reset(seed=1)
    for _ in range(2):
        observations, *_, infos = env.step(dict.fromkeys(env.agents, move_row(1)))
    assert env.observation_space(136).contains(observations[136])
    assert infos[136]["episode"]["length"] == 2
    assert observations[136]["Game"][padded.GAME_FACTS.index("team")] == 16
    with pytest.raises(nmmo_lab.UserError, match="nmmo"):
        nmmo_lab.parallel_env(**options)


def test_the_games_teams_can_be_named_and_a_game_without_teams_can_be_grouped():
    named = {"blue": [5, 6, 7, 8], "red": [4, 3, 2, 1]}
    assert nmmo_lab.team_env(named, **HILL).teams == named
    assert len(nmmo_lab.team_env(2, **RACE).possible_agents) == 4
