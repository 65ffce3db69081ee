"""These need a GPU, and skip without one."""

import math

import numpy as np
import pytest
import torch

from reinforcement_learning.ppo import replay
from tests.helpers import busy_frames, make_actor, make_policy, same_weights

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="no CUDA GPU")
CUDA = "--train.device cuda --env.num-agents 64 --policy.input-size 64 --policy.hidden-size 64"
AGENTS = ["neurips23_start_kit", "takeru", "yaofeng", "swift"]


@pytest.mark.parametrize("agent", AGENTS)
def test_the_gpu_computes_what_the_cpu_does(trainer_with, agent):
    trainer_with(CUDA)  # sets the precision
    frame = busy_frames()[0].select(~busy_frames()[0].agents["died"])
    cpu, cuda = (make_actor(make_policy(agent, 32, 2), device=device).act(frame) for device in ("cpu", "cuda"))
    np.testing.assert_allclose(cuda.value, cpu.value, atol=1e-4)
    assert (cuda.actions == cpu.actions).mean() > 0.999


@pytest.mark.parametrize("agent", AGENTS)
def test_the_ratio_is_one_and_learning_never_waits_for_the_gpu(trainer_with, agent):
    trainer = trainer_with(f"-a {agent} {CUDA}")
    trainer.update()
    experience, *_ = trainer.collect()
    log_prob, _, _, old = replay(trainer.learner, experience, np.arange(16), trainer.settings)
    assert ((log_prob - old.log_prob).exp() - 1)[old.weight > 0].abs().max() < 1e-4
    part = trainer._ppo.deal(experience)[0]
    torch.cuda.set_sync_debug_mode("error")
    try:
        trainer._ppo._descend(experience, part)
    finally:
        torch.cuda.set_sync_debug_mode("default")


@pytest.mark.parametrize("agent", AGENTS)
def test_a_run_repeats_and_continues_exactly(trainer_with, agent):
    whole, first, second = (trainer_with(f"-a {agent} {CUDA}") for _ in range(3))
    for trainer in (whole, whole, first):
        trainer.update()
    torch.save(first.state_dict(), "state.pt")
    second.load_state_dict(torch.load("state.pt", map_location="cpu", weights_only=True))
    second.update()
    assert same_weights(whole.policy.network.state_dict(), second.policy.network.state_dict())


@pytest.mark.parametrize("option", ["--train.bf16", "--train.compile", "--train.compile --train.bf16"])
def test_bf16_and_compile_train_as_float32_does(trainer_with, option):
    plain, other = (trainer_with(f"-a yaofeng {CUDA} {flags}") for flags in ("", option))
    for _ in range(3):
        expected, got = plain.update(), other.update()
    assert math.isclose(got["losses/entropy"], expected["losses/entropy"], rel_tol=0.05)
    assert got["losses/approx_kl"] < 0.01
