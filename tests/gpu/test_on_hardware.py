"""These need a GPU, and skip without one. `make test-gpu` runs them."""

import json
import math
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch

from agent_zoo.core.policies.policy_file import save_policy
from nmmo_common.compute import tensors
from nmmo_common.compute.graphs import map_tensors
from nmmo_common.compute.tensors import CPU
from nmmo_sim.games import GAMES
from nmmo_sim.parity.processors import compare_cpu_and_gpu
from nmmo_sim.parity.scenarios import scenario
from nmmo_sim.tensor_frame import TensorFrame
from reinforcement_learning.hardware import placement
from tests.gpu.checked_launches import check_launches
from tests.helpers import (
    ONE_UPDATE,
    ROOT,
    assert_same_run,
    busy_frames,
    final_weights,
    largest_replay_error,
    make_actor,
    make_policy,
    read_metrics,
    same_weights,
    train,
)

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="no CUDA GPU")
GPU = torch.device("cuda")
CUDA = "--train.device cuda --env.num-agents 64 --policy.input-size 64 --policy.hidden-size 64"
ALL_ON_GPU = f"{CUDA} --vectorization cuda"
AGENTS = ["neurips23_start_kit", "takeru", "yaofeng", "swift", "adept"]
TEAM_LEARNERS = ["mappo", "vdn", "qmix"]
HILL = "--game king_of_the_hill --env.team-size 4"
GENERALIST = (
    "-a adept --policy.task-gain 1 --policy.hunts-foes --policy.remembers-aggressors "
    "--reward-wrapper.search-weight 0.01 --reward-wrapper.delay-cost 0.1"
)


def living(tick):
    """Return one of the shared test frames, without its dead agents."""
    return busy_frames()[tick].select(~busy_frames()[tick].agents["died"])


def test_every_game_plays_as_on_the_cpu():
    played = scenario(1, "rowdy", game=",".join(GAMES), num_maps=2, max_episode_length=60)
    assert compare_cpu_and_gpu(played, 64, 600_000, GPU).difference is None


@pytest.mark.parametrize("driver", ["random", "adventurer", "outlaw"])
def test_worlds_play_as_on_the_cpu_through_resets(driver):
    played = scenario(1, driver, num_maps=2, max_episode_length=120, death_fog_tick=100, map_size=96)
    result = compare_cpu_and_gpu(played, 4, 60_000, GPU)
    assert result.difference is None
    assert result.resets >= 4


@pytest.mark.parametrize("agent", AGENTS)
def test_filters_rewards_and_networks_compute_what_the_cpu_does(trainer_with, agent):
    trainer_with(CUDA)  # This turns TF32 off, as a run does.
    cpu = make_actor(make_policy(agent, 32, 2))
    gpu = make_actor(make_policy(agent, 32, 2), device="cuda", sim_device=GPU)
    expected, got = cpu.act(living(0)), gpu.act(living(0))
    np.testing.assert_array_equal(got.frame.numpy().agents["masks"], expected.frame.numpy().agents["masks"])
    torch.testing.assert_close(got.value.cpu(), expected.value, atol=1e-4, rtol=1e-4)
    legal = got.frame.numpy().legal()
    assert all(legal[head][np.arange(len(got.frame)), got.actions[:, head].cpu()].all() for head in range(12))

    logits = []
    for actor in (cpu, gpu):
        output, slots = actor.forward_step(living(1), advance=False)
        logits.append(slots.by_option(*(block[: len(living(1))].cpu().numpy() for block in output.choices), -1e9))
    for head in logits[0]:
        np.testing.assert_allclose(logits[1][head], logits[0][head], atol=2e-3, rtol=1e-3)
    frames = [
        [TensorFrame.of(frame, sim_device) for frame in (living(0), busy_frames()[1])] for sim_device in (CPU, GPU)
    ]
    assert torch.equal(*(cpu.policy.wrapper.reward_tensor(*pair).cpu() for pair in frames))


@pytest.mark.parametrize("agent", ["swift", "adept"])
def test_features_equal_the_cpus_exactly(agent):
    kept = []
    for options in ({}, {"device": "cuda", "sim_device": GPU}):
        actor = make_actor(make_policy(agent, task_width=512), **options)  # Wide enough for adept to read its goal.
        actor.keeps_observations = True
        actor.act(living(0))
        kept.append([actor.store.features.steps.rows.raw.cpu(), actor.store.features.rows.rows.cpu()])
    assert all(map(torch.equal, *kept))


@pytest.mark.parametrize(
    ("policy", "flags"),
    [
        ("adept.pt", "-a adept --policy.march-tick 60 --policy.remembers-aggressors --reward-wrapper.escort-weight 10"),
        ("games/generalist.pt", f"{GENERALIST} --game team_battle,protect_the_king"),
        ("games/generalist.pt", f"{GENERALIST} --game race_to_center,king_of_the_hill,sandwich"),
        ("games/generalist.pt", f"{GENERALIST} --game meta:mini_gen"),
        ("swift.pt", "-a swift"),
        ("takeru.pt", "-a takeru"),
    ],
)
def test_every_kernel_writes_what_the_cpus_does_while_a_trained_policy_plays(succeeds, monkeypatch, policy, flags):
    """A trained policy reaches the branches that an untrained one does not, such as those for items and the fog."""
    found = check_launches(monkeypatch)
    sizes = "--train.num-envs 4 --train.batch-size 4096 --train.total-timesteps 1.5e5 --train.learning-rate 1e-6"
    flags = f"--train.device cuda --vectorization cuda --train.no-stagger-episodes {sizes} {flags}"
    succeeds("train", "--init-from", ROOT / "policies" / policy, *flags.split())
    assert len(found) >= 10
    assert {name: lines for name, lines in found.items() if lines} == {}


@pytest.mark.parametrize("agent", AGENTS)
def test_learning_sees_the_probabilities_that_were_played_and_gets_the_cpus_gradient(trainer_with, agent):
    trainer = trainer_with(f"-a {agent} {ALL_ON_GPU}")
    trainer.update()
    trajectories = trainer.collector.collect()
    learner = trainer.learner
    assert largest_replay_error(trainer, trajectories, np.arange(16)) < 1e-3
    targets = learner.targets(trajectories)
    first_shard = learner.shuffle(trajectories, targets.advantage)[0]
    inputs = learner.gather(trajectories, torch.stack(targets, 1), first_shard)
    gradients = [learner.losses_and_gradient(*inputs)[1] for _ in range(3)]  # The last replays a CUDA graph.
    assert torch.equal(gradients[0], gradients[2])
    on_cpu = trainer_with(f"-a {agent} {CUDA} --train.device cpu")
    on_cpu.policy.network.load_state_dict(trainer.policy.network.state_dict())
    expected = on_cpu.learner.losses_and_gradient(*map_tensors(torch.Tensor.cpu, inputs))[1]
    assert (gradients[2].cpu() - expected).norm() < 2e-3 * expected.norm()


@pytest.mark.parametrize(
    "flags",
    [
        *(f"-a {agent}" for agent in AGENTS),
        "-a swift --train.bf16 --sampler learnable",
        "-a adept --train.bf16 --env.task-size 512",
        *(f"-a adept --learner {learner} {HILL}" for learner in TEAM_LEARNERS),
        f"-a takeru --learner qmix {HILL}",
        "-a swift -c heldout --learner imitate --imitation.teacher tactician",
        "-a swift -c heldout --imitation.teacher tactician",
    ],
)
def test_a_run_continues_exactly_wherever_its_worlds_are(succeeds, flags):
    flags = f"{CUDA} {flags} --train.batch-size 1024 --train.optimizer muon".split()
    succeeds(*train("whole", *flags, "--vectorization", "cuda", steps=6000))
    succeeds(*train("pieces", *flags, "--vectorization", "cuda", *ONE_UPDATE, steps=6000))
    succeeds("train", "-n", "pieces", "--vectorization", "serial")
    output = succeeds("train", "-n", "pieces", "--vectorization", "cuda", "--train.max-minutes", "~")
    assert "new episodes" not in output
    assert_same_run("whole", "pieces")


def test_a_run_moves_between_the_processors_with_its_worlds(succeeds):
    succeeds(*train("run", *ALL_ON_GPU.split(), "-a", "swift", *ONE_UPDATE, steps=9000))
    for device, vectorization in (("cpu", "serial"), ("cuda", "cuda")):
        output = succeeds("train", "-n", "run", "--train.device", device, "--vectorization", vectorization)
        assert "new episodes" not in output
    assert [line["world_tick"] for line in read_metrics("runs/run")] == [8, 16, 24]


def test_pools_and_users_own_agents_play_on_gpu_worlds(succeeds):
    Path("pool").mkdir()
    for name, layers in (("takeru", 0), ("swift", 1)):
        save_policy(make_policy(name, layers=layers), Path(f"pool/{name}.pt"))
    succeeds("new-agent", "scout")
    pool = "--train.pool-kernel 0,1,2,3 --train.pool-dir pool --train.pool-yardsticks random"
    for agent in ("swift", "scout"):
        succeeds(*train(agent, *f"{ALL_ON_GPU} {pool}".split(), "-a", agent, steps=2000))
        assert any("pool/win_rate" in line for line in read_metrics(f"runs/{agent}"))


def test_without_the_extra_the_worlds_stay_on_the_cpu_unless_the_flag_insists(succeeds, refuses, monkeypatch):
    monkeypatch.setattr(placement, "why_no_gpu_kernels", lambda device: "the extra `cuda` is missing")
    monkeypatch.setattr(placement, "MIN_GPU_WORLDS", 1)
    assert "stay on the CPU" in succeeds(*train("run", *CUDA.split(), "-a", "swift"))
    assert not same_weights(final_weights("runs/run"), make_policy("swift").network.cpu().state_dict())
    assert "extra `cuda`" in refuses(*train("other", *ALL_ON_GPU.split()))


@pytest.mark.parametrize("learner", TEAM_LEARNERS)
def test_team_learners_need_no_kernel_on_the_gpu_without_the_extra(succeeds, monkeypatch, learner):
    def no_compiler(*_):
        raise ModuleNotFoundError("No module named 'numba_cuda'")

    monkeypatch.setattr(placement, "why_no_gpu_kernels", lambda device: "the extra `cuda` is missing")
    monkeypatch.setattr(placement, "MIN_GPU_WORLDS", 1)
    monkeypatch.setattr(tensors, "_on_gpu", no_compiler)
    succeeds(*train("run", *f"{CUDA} {HILL} -a adept --learner {learner}".split()))
    assert read_metrics("runs/run")[-1]["losses/grad_norm"] > 0


def test_an_evaluation_does_not_depend_on_where_its_worlds_are(succeeds):
    results = []
    for vectorization in ("cuda", "serial"):
        Path(vectorization).mkdir()
        for name in ("adept", "swift", "takeru"):
            shutil.copy(ROOT / "policies" / f"{name}.pt", vectorization)
        flags = f"-n 4 --seed 1 --yardstick forager --env.max-episode-length 64 --vectorization {vectorization}"
        succeeds("evaluate", vectorization, "pvp", *flags.split())
        [result] = Path(vectorization).glob("eval_*.json")
        results.append(json.loads(result.read_text()))
    assert len(results[0]) == 4
    assert results[0] == results[1]


def test_too_many_worlds_are_refused_with_a_number_that_fits(refuses):
    flags = "-a swift --vectorization cuda --train.num-envs 4096 --train.bptt-horizon 256"
    assert "--train.num-envs" in refuses("train", *flags.split())


def test_bf16_trains_as_float32_does(trainer_with):
    plain, other = (trainer_with(f"-a yaofeng {ALL_ON_GPU} {flags}") for flags in ("", "--train.bf16"))
    for _ in range(3):
        expected, got = plain.update(), other.update()
    assert math.isclose(got["losses/entropy"], expected["losses/entropy"], rel_tol=0.05)
    assert got["losses/approx_kl"] < 0.01


def test_a_compiled_tile_encoder_trains_as_the_plain_one_does(trainer_with):
    compiled = "--train.compile --train.compile-mode default"
    plain, other = (trainer_with(f"-a yaofeng {ALL_ON_GPU} --train.bf16 {flags}") for flags in ("", compiled))
    for _ in range(3):
        expected, got = plain.update(), other.update()
    assert math.isclose(got["losses/entropy"], expected["losses/entropy"], rel_tol=0.05)
    assert got["losses/approx_kl"] < 0.01
