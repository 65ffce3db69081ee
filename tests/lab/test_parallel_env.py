from pathlib import Path

import dill
import numpy as np
import pytest

import nmmo_lab
from nmmo_common.errors import UserError
from nmmo_sim.reference.env import make_config
from nmmo_sim.reference.package import game_api, nmmo
from nmmo_sim.reference.task_specs import to_task_spec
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


def test_misuse_gets_a_message():
    with pytest.raises(UserError, match="Did you mean 'num_maps'"):
        nmmo_lab.parallel_env(num_map=4)
    with pytest.raises(UserError, match="Did you mean 'native'"):
        nmmo_lab.parallel_env(engine="natve")
    with pytest.raises(UserError, match="reset"):
        nmmo_lab.parallel_env("heldout").step({})
