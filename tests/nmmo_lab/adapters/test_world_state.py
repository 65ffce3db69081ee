"""The true state of a world, from the environments."""

import runpy
from pathlib import Path

import numpy as np
import pytest

import nmmo_lab
from nmmo_sim.game import EntityColumn
from tests.helpers import code_blocks

OPTIONS = {"num_agents": 4, "team_size": 2, "num_maps": 2, "game": "team_battle", "death_fog_tick": 1}


def after_some_ticks(**options):
    env = nmmo_lab.parallel_env(**OPTIONS, **options)
    env.reset(seed=3)
    for _ in range(4):
        observations, *_ = env.step({agent: {"Move": {"Direction": agent % 4}} for agent in env.agents})
    return env, observations


def assert_same_state(ours, theirs):
    for our_part, their_part in zip(ours, theirs, strict=True):
        np.testing.assert_array_equal(our_part, their_part)


def test_the_state_holds_all_that_agents_see_and_the_entities_that_they_do_not():
    env, observations = after_some_ticks()
    world = env.world_state()
    row_of = {row[EntityColumn.ID]: row for row in world.entities.tolist()}
    assert list(row_of) == sorted(row_of)

    seen = set()
    for observation in observations.values():
        rows, cols, materials, fog = observation["Tile"].T
        np.testing.assert_array_equal(world.tiles[rows, cols], materials)
        np.testing.assert_array_equal(world.fog[rows, cols], fog)
        for row in observation["Entity"].tolist():
            if row[EntityColumn.ID]:
                assert row_of[row[EntityColumn.ID]] == row
                seen.add(row[EntityColumn.ID])
    assert len(row_of) > len(seen) + 50

    world.tiles[:] = 0
    assert env.world_state().tiles.any()


def test_there_is_no_state_before_a_reset():
    with pytest.raises(nmmo_lab.UserError, match="Call reset"):
        nmmo_lab.parallel_env(**OPTIONS).world_state()


@pytest.mark.slow
def test_both_engines_and_workers_give_the_same_state():
    assert_same_state(after_some_ticks()[0].world_state(), after_some_ticks(engine="nmmo")[0].world_state())

    states = []
    for vectorization in ("serial", "multiprocessing"):
        env = nmmo_lab.vector_env(2, vectorization=vectorization, **OPTIONS)
        env.reset(seed=1)
        states.append(env.world_states())
        env.close()
    assert not np.array_equal(states[0][0].entities, states[0][1].entities)
    for here, in_worker in zip(*states, strict=True):
        assert_same_state(here, in_worker)


@pytest.mark.slow
def test_the_guides_probe_runs():
    [program] = code_blocks("guide/looking-inside.md", "python")
    assert len(program.splitlines()) < 40
    Path("probe.py").write_text(program)
    results = runpy.run_path("probe.py")
    assert len(results["x"]) == len(results["y"]) > 4000
    assert np.var(results["y"] - results["x"] @ results["weights"]) < np.var(results["y"])
