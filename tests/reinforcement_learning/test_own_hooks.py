"""What the methods of a user's agent are given, and what `train.compile` does to its network."""

import numpy as np
import pytest
import torch

import nmmo_lab
from tests.helpers import ROOT, SAMPLES, train

UNRULY = ROOT / "tests" / "support" / "unruly_agent"  # Its `bonus` and `restrict` fail on an empty frame.
ONE_SHORT_WORLD = "--train.num-envs 1 --env.max-episode-length 5"


@pytest.mark.parametrize("pool", ["", "--train.pool-kernel 0,1 --train.pool-yardsticks forager"])
def test_training_gives_no_hook_an_empty_frame(succeeds, pool):
    succeeds(*train("run", "-a", UNRULY, "-c", "heldout", *ONE_SHORT_WORLD.split(), *pool.split(), steps=256))


def test_an_environment_gives_no_hook_an_empty_frame():
    """A lone agent that stands still starves, so one frame has nobody alive, and the next nobody who has acted."""
    env = nmmo_lab.vector_env(1, reward_wrapper=str(UNRULY), num_agents=1, num_npcs=0, num_maps=1)
    env.reset(seed=1)
    stand_still = np.full(env.action_space.shape, -1)
    deaths = [env.step(stand_still)[2].any() for _ in range(60)]
    assert any(deaths[:-1])


def test_cloning_charges_for_straying_by_the_recorded_moves(trainer_with):
    trainer = trainer_with(
        f"-a adept -c heldout --learner imitate --imitation.recording {SAMPLES / 'recording_v1.npz'}"
    )
    recorded = trainer.learner._recorded
    wrapper = trainer.learner._follower.policy.wrapper
    observed_bonus = wrapper.observed_bonus
    charged = []

    def spy(store, steps, actions):
        charged.append((steps, actions))
        return observed_bonus(store, steps, actions)

    wrapper.observed_bonus = spy
    recorded.collect(lambda done: None)
    steps, actions = map(torch.cat, zip(*charged, strict=True))
    assert len(steps) >= 256
    assert torch.equal(actions[:, :12].long(), recorded.actions.rows[steps, :12].long())


@pytest.mark.parametrize("agent", ["swift", "adept", UNRULY])
def test_compile_is_refused_for_a_network_without_a_tile_encoder(refuses, agent):
    assert "--train.compile False" in refuses(*train("run", "-a", agent, "-c", "heldout", "--train.compile"))


@pytest.mark.parametrize("agent", ["takeru", "yaofeng", "neurips23_start_kit"])
def test_compile_is_obeyed_by_a_network_with_a_tile_encoder(trainer_with, monkeypatch, agent):
    """torch's compiler takes a minute, so a function that counts the calls stands in for what it returns."""
    calls = []

    def counting_compile(function, mode):
        return lambda *arguments: calls.append(mode) or function(*arguments)

    monkeypatch.setattr(torch, "compile", counting_compile)
    trainer_with(f"-a {agent} -c heldout --train.compile --train.compile-mode default").collector.collect()
    assert set(calls) == {"default"}
