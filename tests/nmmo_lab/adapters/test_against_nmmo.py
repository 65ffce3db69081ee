from pathlib import Path

import dill
import numpy as np
import pytest

import nmmo_lab
from nmmo_common.errors import UserError
from nmmo_sim.actions import Head, to_nmmo_action
from nmmo_sim.reference.env import make_config
from nmmo_sim.reference.package import game_api, minigames, nmmo
from nmmo_sim.reference.task_specs import to_task_spec
from nmmo_sim.scripted.tactician import tactician
from tests.helpers import HELDOUT, rules

SETTINGS = {"num_agents": 12, "num_npcs": 60, "num_maps": 2, "max_episode_length": 45, "task_size": 8}


def test_it_stands_in_for_a_stock_nmmo_env():
    """This nmmo has none of our subclasses: it makes its own map files and reads its own task file."""
    specs = [to_task_spec(task) for task in HELDOUT.tasks]
    for i, spec in enumerate(specs):
        spec.embedding, spec.sampling_weight = np.full(8, i / 7, np.float16), 1 + i % 5
    Path("tasks.pkl").write_bytes(dill.dumps(specs))
    files = {"CURRICULUM_FILE_PATH": "tasks.pkl", "PATH_MAPS": str(Path("maps").resolve())}
    theirs = nmmo.Env(make_config(rules(**SETTINGS), GAME_PACKS=[(game_api.AgentTraining, 1)], **files), seed=4)
    ours = nmmo_lab.parallel_env("tasks.pkl", seed=4, **SETTINGS)
    assert ours.observation_space(1) == theirs.observation_space(1)
    assert ours.action_space(1) == theirs.action_space(1)
    assert ours.possible_agents == theirs.possible_agents

    rng, endings = np.random.default_rng(0), set()
    for reset in ({}, {"seed": 9}, {"map_id": 2}, {"seed": 1, "options": {"map_id": 1}}):
        theirs.realm.map.pathfinding_cache.clear()
        views = ours.reset(**reset)[0]
        np.testing.assert_equal(views, theirs.reset(**reset)[0])
        while ours.agents and not (reset == {"seed": 9} and theirs.realm.tick == 5):  # one is cut short by a reset
            actions = {
                agent: {
                    name: {key: int(rng.choice(np.flatnonzero(mask))) for key, mask in masks.items()}
                    for name, masks in views[agent]["ActionTargets"].items()
                    if rng.random() < 0.9
                }
                for agent in ours.agents[1:]
            }
            result, expected = ours.step(actions), theirs.step(actions)
            np.testing.assert_equal(result[:4], [dict(part) for part in expected[:4]])
            assert ours.agents == theirs.agents
            views, _, terminated, truncated, infos = result
            for agent, info in infos.items():
                assert list(info["task"].values()) == list(expected[4][agent]["task"].values())
                assert ours.observation_space(agent).contains(views[agent])
                endings.add((terminated[agent], truncated[agent]))
    assert endings == {(False, False), (True, False), (False, True)}


@pytest.mark.parametrize(
    ("game", "their_game"), [("king_of_the_hill", minigames.KingoftheHill), ("race_to_center", minigames.RacetoCenter)]
)
def test_it_stands_in_for_a_minigame_of_a_hand_built_nmmo_env(game, their_game):
    """Nothing of ours is in this nmmo. With the fog column its tiles would be stale, so that is off."""
    systems = ["Terrain", "Resource", "Combat", "NPC", "Progression", "Item", "Equipment", "Profession", "Exchange"]
    systems += ["Communication"] * (game == "king_of_the_hill")
    config = type(nmmo.config.Medium)("Config", tuple(getattr(nmmo.config, n) for n in ["Medium", *systems]), {})()
    values = {"PLAYER_N": 8, "MAP_N": 1, "HORIZON": 70, "TASK_EMBED_DIM": 16, "PROVIDE_DEATH_FOG_OBS": False}
    teams = {"TEAMS": {0: [1, 2, 3, 4], 1: [5, 6, 7, 8]}} if game == "king_of_the_hill" else {}
    for name, value in (values | teams | {"PATH_MAPS": str(Path("maps").resolve())}).items():
        config.set(name, value)
    config.set("GAME_PACKS", [(their_game, 1)])
    theirs, rng = nmmo.Env(config), np.random.default_rng(0)
    ours = nmmo_lab.parallel_env(game=game, rules=values, **({"team_size": 4} if teams else {}))
    assert ours.action_space(1) == theirs.action_space(1)
    assert {**ours.observation_space(1)} == {**theirs.observation_space(1), "Game": ours.observation_space(1)["Game"]}

    def without_game(views):
        return {agent: {key: value for key, value in view.items() if key != "Game"} for agent, view in views.items()}

    np.testing.assert_equal(without_game(ours.reset(seed=3)[0]), theirs.reset(seed=3)[0])
    deaths = 0
    while ours.agents:
        rows = tactician(ours._arena.acting, rng)
        rows[-1, Head.MOVE] = -1  # so that one starves
        actions = dict(zip(ours.agents, map(to_nmmo_action, rows), strict=True))
        (views, rewards, terminated, _, infos), expected = ours.step(actions), theirs.step(actions)
        np.testing.assert_equal([without_game(views), rewards], [expected[0], dict(expected[1])])
        winners = theirs.game.winners and sorted(theirs.game.winners)
        assert (ours.game.is_over, ours.game.winners) == (theirs.game.is_over, winners)
        if not ours.game.winners:
            assert {agent: terminated[agent] or infos[agent]["revived"] for agent in views} == expected[2]
        deaths += sum(expected[2].values())
    assert deaths
    assert ours.game.winning_score == theirs.game.winning_score > 0


def test_misuse_gets_a_message():
    with pytest.raises(UserError, match="Did you mean 'num_maps'"):
        nmmo_lab.parallel_env(num_map=4)
    with pytest.raises(UserError, match="Did you mean 'native'"):
        nmmo_lab.parallel_env(engine="natve")
    with pytest.raises(UserError, match="reset"):
        nmmo_lab.parallel_env("heldout").step({})
