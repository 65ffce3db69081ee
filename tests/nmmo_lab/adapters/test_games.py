import numpy as np
import pytest
from pettingzoo.test import parallel_api_test

import nmmo_lab
from nmmo_common.errors import UserError
from nmmo_sim.actions import Head
from nmmo_sim.game import CentreMark, EntityColumn
from nmmo_sim.games import GAMES
from nmmo_sim.padded import GAME_FACTS, frame_from_observations, observations
from nmmo_sim.scripted.tactician import tactician
from nmmo_sim.worlds import derive_seed

TINY = {"num_agents": 8, "num_maps": 1, "task_size": 16}
HILL = TINY | {"game": "king_of_the_hill", "team_size": 4}
RACE = TINY | {"game": "race_to_center", "max_episode_length": 60}


def played(env, seed=3, idle=()):
    """The steps of an episode of `parallel_env`, in which the tactician plays all but the idle."""
    rng = np.random.default_rng(0)
    env.reset(seed=seed)
    while env.agents:
        actions = dict(zip(env.agents, tactician(env._arena.acting, rng), strict=True))
        yield actions, env.step({agent: row for agent, row in actions.items() if agent not in idle})


@pytest.mark.parametrize("game", [name for name in GAMES if ":" not in name])
def test_observations_lie_in_their_space_and_give_back_the_frame(game):
    agents = {"num_agents": 40 if game == "radio_raid" else 16}
    env = nmmo_lab.vector_env(1, "compact", game=game, **TINY | agents, max_episode_length=48)
    (frame, _), rng, marks = env.reset(seed=1), np.random.default_rng(0), set()
    assert ("Game" in env.single_observation_space.spaces) == (game != "tasks")
    for tick in range(48):
        living = frame.select(~frame.agents["died"])
        if tick % 6 == 0 and len(living):
            views = observations(living, env.task_vectors, env._arena.extras)
            assert env.single_observation_space.contains(views[0])
            again = frame_from_observations(views)
            for field in (*GAME_FACTS, "fog", "id", "tick", "state", "tiles", "masks"):
                np.testing.assert_array_equal(again.agents[field], living.agents[field], field)
            np.testing.assert_equal([again.heard(), again.in_view()], [living.heard(), living.in_view()])
            marks |= set(again.agents["mark"].tolist())
        actions = np.full((len(frame), 13), -1)
        if not frame.ended.all():
            actions[~frame.ended] = tactician(frame.select(~frame.ended), rng)
        frame = env.step(actions)[0]
    assert (marks != {CentreMark.NONE}) == (game in ("race_to_center", "king_of_the_hill"))


def test_the_default_game_keeps_its_spaces_under_other_rules():
    plain, ruled = (nmmo_lab.parallel_env(**TINY, rules=r) for r in ({}, {"RESOURCE_DEPLETION_RATE": 3}))
    assert (plain.observation_space(1), plain.action_space(1)) == (ruled.observation_space(1), ruled.action_space(1))
    for env, food in ((plain, 95), (ruled, 97)):
        env.reset(seed=1)
        *_, infos = env.step({})
        assert (env.state()[:, EntityColumn.FOOD].min(), env.state().shape, [*infos[1]]) == (food, (8, 33), ["task"])


@pytest.mark.filterwarnings("error::UserWarning")
@pytest.mark.parametrize("make", [lambda: nmmo_lab.parallel_env(**RACE), lambda: nmmo_lab.team_env(**HILL)])
def test_pettingzoos_own_test_passes(make):
    parallel_api_test(make(), 100)


def test_a_revived_agent_pays_for_its_death_and_is_not_terminated():
    env, revivals = nmmo_lab.parallel_env(**RACE), 0
    for _, (views, rewards, terminated, truncated, infos) in played(env, idle=range(1, 9)):
        assert not any(terminated.values()) and set(truncated.values()) == {env.game.tick == 60}
        assert {a for a in views if rewards[a] == -1} == {a for a in views if infos[a]["revived"]}
        assert all(view["Entity"].any() for view in views.values())
        revivals += sum(info["revived"] for info in infos.values())
    assert revivals and env.game == ("race_to_center", 40, 60, True, None, 0)


def test_a_decided_game_terminates_everyone_and_only_a_wrapper_pays_for_the_outcome():
    plain = nmmo_lab.parallel_env(**HILL, difficulty=5)
    shaped = [
        nmmo_lab.parallel_env(**HILL, difficulty=5, reward_wrapper="takeru", reward_settings={"outcome_weight": weight})
        for weight in (0, 3)
    ]
    for env in shaped:
        env.reset(seed=3)
    for actions, step in played(plain):
        assert ("result" in step[4][min(actions)]) == (not plain.agents)
        without, paid = (env.step(actions)[1] for env in shaped)
    views, rewards, terminated, truncated, infos = step
    game = plain.game
    assert (game.name, game.level, len(game.winners)) == ("king_of_the_hill", 5, 4) and game.winning_score > 0
    assert all(terminated.values()) and not any(truncated.values())
    assert set(views) - set(game.winners)
    for agent, info in infos.items():
        assert info["result"] == game._asdict()
        assert [rewards[agent]] == [task["reward"] for task in info["task"].values()]
        assert info["outcome"] == (game.winning_score if agent in game.winners else -1)
        assert paid[agent] - without[agent] == pytest.approx(3 * info["outcome"])


def test_teams_and_vectors_agree_with_single_agents_to_a_win():
    single, teams, vector = nmmo_lab.parallel_env(**HILL), nmmo_lab.team_env(**HILL), nmmo_lab.vector_env(1, **HILL)
    assert teams.teams == {"team_0": [1, 2, 3, 4], "team_1": [5, 6, 7, 8]}
    seed = derive_seed(1, 0)
    teams.reset(seed)
    vector.reset(1)
    for actions, (views, rewards, terminated, _, _) in played(single, seed):
        rows, seats = np.array([actions.get(agent, [-1] * 13) for agent in range(1, 9)]), np.array([*views]) - 1
        own_views, shared, ended, cut_off, infos = teams.step({"team_0": rows[:4], "team_1": rows[4:]})
        arrays, reward, done, truncated, _ = vector.step(rows[None])
        assert done[0, seats].tolist() == [*terminated.values()] and not truncated.any()
        np.testing.assert_array_equal(arrays["Communication"][0, seats], [v["Communication"] for v in views.values()])
        np.testing.assert_array_equal(teams.state(), single.state())
        for team, view in own_views.items():
            assert teams.observation_space(team).contains(view)
            assert shared[team] == pytest.approx(sum(rewards.get(agent, 0) for agent in teams.teams[team]))
            assert shared[team] == pytest.approx(reward[0, np.array(teams.teams[team]) - 1].sum())
    assert all(ended.values()) and not any(cut_off.values()) and not teams.agents
    assert teams.game == single.game == vector.games[0] and teams.game.winners in teams.teams.values()
    assert max(info["outcome"].max() for info in infos.values()) == teams.game.winning_score
    assert teams.state_space.contains(teams.state()) and vector.observation_space.contains(arrays)


@pytest.mark.parametrize("spares", [True, False])
def test_a_wrapper_closes_attacks_on_teammates(spares):
    settings = {"reward_wrapper": "takeru", "reward_settings": {"spare_teammates": spares}}
    env = nmmo_lab.parallel_env(**HILL, **settings, spawn_immunity=0)
    env.reset(seed=1)
    targets = env.step({})[0][1]["ActionTargets"]["Attack"]["Target"]
    assert (targets[:-1].sum(), targets.any()) == (0 if spares else 3, True)


def test_both_engines_agree_on_a_mix_and_a_reset_can_choose_its_game():
    mix = HILL | {"game": "race_to_center,king_of_the_hill,team_tasks", "render_mode": "rgb_array"}
    results = []
    for engine in ("native", "nmmo"):
        env, steps = nmmo_lab.team_env(engine=engine, **mix), []
        for game in mix["game"].split(","):
            steps += [env.reset(1, {"game": game}), env.step({"team_0": np.ones((4, 13), int)}), env.render()]
            assert env.game.name == game
        results.append(steps)
    np.testing.assert_equal(*results)


def test_the_nmmo_engine_takes_more_than_128_agents():
    options = {"game": "team_battle", "num_agents": 136, "num_npcs": 8, "max_episode_length": 2}
    env = nmmo_lab.parallel_env(engine="nmmo", statistics=True, reward_wrapper="swift", **TINY | options)
    env.reset(seed=1)
    for _ in range(2):
        views, *_, infos = env.step(dict.fromkeys(env.agents, np.where(np.arange(12) == Head.MOVE, 1, -1)))
    assert env.observation_space(136).contains(views[136])
    assert (infos[136]["episode"]["length"], views[136]["Game"][GAME_FACTS.index("team")]) == (2, 16)
    with pytest.raises(UserError, match="nmmo"):
        nmmo_lab.parallel_env(**TINY | options)


def test_the_games_teams_can_be_named_and_a_game_without_teams_can_be_grouped():
    named = {"blue": [5, 6, 7, 8], "red": [4, 3, 2, 1]}
    assert nmmo_lab.team_env(named, **HILL).teams == named
    assert len(nmmo_lab.team_env(2, **RACE).possible_agents) == 4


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
def test_what_would_have_no_effect_or_no_meaning_is_refused(options, message):
    with pytest.raises(UserError, match=message):
        nmmo_lab.team_env(**options)
