"""`parallel_env` beside an `nmmo.Env` that has none of our subclasses, and makes its own map files."""

from pathlib import Path

import dill
import numpy as np
import pytest

import nmmo_lab
from nmmo_sim.actions import LEFT_OUT, Head, to_nmmo_action
from nmmo_sim.reference.env import make_config
from nmmo_sim.reference.package import game_api, minigames, nmmo
from nmmo_sim.reference.task_specs import to_task_spec
from nmmo_sim.scripted.tactician import tactician
from tests.helpers import HELDOUT, make_world_config

SETTINGS = {"num_agents": 12, "num_npcs": 60, "num_maps": 2, "max_episode_length": 45, "task_size": 8}
NMMO_SYSTEMS = ["Terrain", "Resource", "Combat", "NPC", "Progression", "Item", "Equipment", "Profession", "Exchange"]


def write_nmmo_task_file(path):
    """Write the held-out tasks as nmmo's own pickle, each with a vector and a weight of its own."""
    specs = [to_task_spec(task) for task in HELDOUT.tasks]
    for index, spec in enumerate(specs):
        spec.embedding = np.full(SETTINGS["task_size"], index / 7, np.float16)
        spec.sampling_weight = 1 + index % 5
    Path(path).write_bytes(dill.dumps(specs))


def random_legal_action(observation, rng):
    """Return an action that leaves out about a tenth of its parts."""
    action = {}
    for name, masks in observation["ActionTargets"].items():
        if rng.random() < 0.9:
            action[name] = {argument: int(rng.choice(np.flatnonzero(mask))) for argument, mask in masks.items()}
    return action


def plain_nmmo_env(game_class, systems, values):
    """Return an `nmmo.Env` of one minigame, configured as a user of nmmo would."""
    bases = tuple(getattr(nmmo.config, name) for name in ["Medium", *systems])
    config = type(nmmo.config.Medium)("Config", bases, {})()
    for name, value in values.items():
        config.set(name, value)
    config.set("PATH_MAPS", str(Path("maps").resolve()))
    config.set("GAME_PACKS", [(game_class, 1)])
    return nmmo.Env(config)


def without_game_key(observations):
    return {
        agent: {key: value for key, value in observation.items() if key != "Game"}
        for agent, observation in observations.items()
    }


@pytest.mark.slow
def test_it_stands_in_for_a_stock_nmmo_env():
    write_nmmo_task_file("tasks.pkl")
    their_config = make_config(
        make_world_config(**SETTINGS),
        GAME_PACKS=[(game_api.AgentTraining, 1)],
        CURRICULUM_FILE_PATH="tasks.pkl",
        PATH_MAPS=str(Path("maps").resolve()),
    )
    theirs = nmmo.Env(their_config, seed=4)
    ours = nmmo_lab.parallel_env("tasks.pkl", seed=4, **SETTINGS)
    assert ours.observation_space(1) == theirs.observation_space(1)
    assert ours.action_space(1) == theirs.action_space(1)
    assert ours.possible_agents == theirs.possible_agents

    rng = np.random.default_rng(0)
    endings = set()
    # The second episode is cut short by the next reset.
    episodes = [({}, None), ({"seed": 9}, 5), ({"map_id": 2}, None), ({"seed": 1, "options": {"map_id": 1}}, None)]
    for reset_arguments, last_tick in episodes:
        theirs.realm.map.pathfinding_cache.clear()
        observations, _ = ours.reset(**reset_arguments)
        their_observations, _ = theirs.reset(**reset_arguments)
        np.testing.assert_equal(observations, their_observations)

        while ours.agents and theirs.realm.tick != last_tick:
            # The first agent is given no action.
            actions = {agent: random_legal_action(observations[agent], rng) for agent in ours.agents[1:]}
            observations, rewards, terminated, truncated, infos = ours.step(actions)
            *their_results, their_infos = theirs.step(actions)
            np.testing.assert_equal([observations, rewards, terminated, truncated], list(map(dict, their_results)))
            assert ours.agents == theirs.agents
            for agent, info in infos.items():
                assert list(info["task"].values()) == list(their_infos[agent]["task"].values())
                assert ours.observation_space(agent).contains(observations[agent])
                endings.add((terminated[agent], truncated[agent]))
    assert endings == {(False, False), (True, False), (False, True)}


@pytest.mark.parametrize("game", ["race_to_center", pytest.param("king_of_the_hill", marks=pytest.mark.slow)])
def test_it_stands_in_for_a_minigame_of_a_plain_nmmo_env(game):
    # With the fog column, nmmo's tiles would be stale, so that is off.
    values = {"PLAYER_N": 8, "MAP_N": 1, "HORIZON": 70, "TASK_EMBED_DIM": 16, "PROVIDE_DEATH_FOG_OBS": False}
    if game == "king_of_the_hill":
        teams = {"TEAMS": {0: [1, 2, 3, 4], 1: [5, 6, 7, 8]}}
        theirs = plain_nmmo_env(minigames.KingoftheHill, [*NMMO_SYSTEMS, "Communication"], values | teams)
        ours = nmmo_lab.parallel_env(game=game, rules=values, team_size=4)
    else:
        theirs = plain_nmmo_env(minigames.RacetoCenter, NMMO_SYSTEMS, values)
        ours = nmmo_lab.parallel_env(game=game, rules=values)
    assert ours.action_space(1) == theirs.action_space(1)
    assert {**ours.observation_space(1)} == {**theirs.observation_space(1), "Game": ours.observation_space(1)["Game"]}

    observations, _ = ours.reset(seed=3)
    their_observations, _ = theirs.reset(seed=3)
    np.testing.assert_equal(without_game_key(observations), their_observations)

    rng = np.random.default_rng(0)
    deaths = 0
    while ours.agents:
        rows = tactician(ours._arena.acting, rng)
        rows[-1, Head.MOVE] = LEFT_OUT  # The last agent stands still, and starves.
        actions = dict(zip(ours.agents, map(to_nmmo_action, rows), strict=True))
        observations, rewards, terminated, _, infos = ours.step(actions)
        their_observations, their_rewards, their_terminated, *_ = theirs.step(actions)
        np.testing.assert_equal(without_game_key(observations), their_observations)
        np.testing.assert_equal(rewards, dict(their_rewards))
        assert ours.game.is_over == theirs.game.is_over
        assert ours.game.winners == (theirs.game.winners and sorted(theirs.game.winners))
        # nmmo calls a revived agent terminated, and does not terminate the living when a game is decided.
        if not ours.game.winners:
            assert {agent: terminated[agent] or infos[agent]["revived"] for agent in observations} == their_terminated
        deaths += sum(their_terminated.values())
    assert deaths
    assert ours.game.winning_score == theirs.game.winning_score > 0
