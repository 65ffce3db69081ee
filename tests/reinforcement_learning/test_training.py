"""A PPO run from start to finish: what it learns, what it writes and shows, and what it refuses."""

import io
import math
from pathlib import Path
from types import SimpleNamespace

import pytest
import torch
import yaml
from rich.console import Console

from agent_zoo.core.policies.policy_file import load_policy
from agent_zoo.registry import BUILTIN_AGENTS
from nmmo_sim.actions import Head
from reinforcement_learning.runs.display import Display
from tests.helpers import assert_same_run, read_metrics, train
from tests.reinforcement_learning.marks import slow_except


@pytest.mark.parametrize("agent", slow_except(BUILTIN_AGENTS, "swift", "adept", "takeru"))
def test_every_agent_trains_and_leaves_a_run_that_explains_itself(succeeds, agent):
    output = succeeds(*train("run", "-a", agent, "-c", "heldout", "--train.checkpoint-interval", "4"))
    run = Path("runs/run")

    lines = read_metrics(run)
    assert [line["update"] for line in lines] == [1, 2, 3, 4, 5, 6]
    assert all({"agent_step", "uptime", "length", "return"} <= line.keys() for line in lines)
    assert lines[-2]["agent_step"] < 1500 <= lines[-1]["agent_step"]
    assert lines[0]["agent_step"] == 16 * lines[0]["world_tick"]
    assert lines[1]["learning_rate"] == pytest.approx(lines[0]["learning_rate"] * (1 - lines[0]["agent_step"] / 1500))

    assert sorted(path.name for path in run.glob("*.pt")) == ["model_000004.pt", "model_000006.pt", "trainer_state.pt"]
    assert load_policy(run / "model_000006.pt").agent_step == lines[-1]["agent_step"]
    assert torch.load(run / "trainer_state.pt", weights_only=True)["version"] == 3
    assert yaml.safe_load((run / "config.yaml").read_text())["agent"] == agent

    task_lines = read_metrics(run, "task_metrics.jsonl")
    lives_by_task = [task["count"] for line in task_lines for key, task in line.items() if key != "update"]
    assert sum(lives_by_task) == sum(line["agent_episodes"] for line in lines) > 0

    assert output.count(" steps/s ") == 6
    assert "\x1b" not in output


@pytest.mark.slow
def test_it_learns_what_is_rewarded(trainer_with):
    trainer = trainer_with("-a takeru --train.learning-rate 1e-2 --train.gamma 0 --train.update-epochs 2")

    def reward_for_one_move(before, after):
        moves = trainer.actor._filter.previous_actions.numpy()[before.seats, Head.MOVE]
        return (moves == 2).astype(float)

    trainer.policy.wrapper.reward = reward_for_one_move
    assert trainer.collector.collect().reward.mean() < 0.4
    for _ in range(15):
        trainer.update()
    assert trainer.collector.collect().reward.mean() > 0.6


@pytest.mark.slow
@pytest.mark.parametrize("flags", ["--vectorization multiprocessing", "--engine nmmo --vectorization serial"])
def test_one_seed_gives_one_run_whatever_the_engine_or_vectorization(succeeds, whole_run, flags):
    succeeds(*train("other", *flags.split()))
    assert_same_run("whole", "other")


def test_runs_with_other_seeds_have_no_world_in_common(trainer_with):
    spawns = set()
    for seed in (1, 2):
        trainer = trainer_with(f"-c heldout --train.seed {seed} --train.num-envs 6")
        agents = next(trainer.collector._ticks).frame.agents.numpy()
        spawns |= {world.tobytes() for world in agents["state"].reshape(6, -1)}
    assert len(spawns) == 12


def test_target_kl_skips_the_remaining_epochs(trainer_with):
    flags = "-c heldout --train.update-epochs 3 --train.learning-rate 1e-2"
    assert trainer_with(flags).update()["losses/epochs"] == 3
    assert trainer_with(f"{flags} --train.target-kl 1e-9").update()["losses/epochs"] == 1


def test_bf16_trains_nearly_as_float32_does(trainer_with):
    in_float32 = trainer_with("-a hybrid -c heldout").update()["losses/entropy"]
    in_bf16 = trainer_with("-a hybrid -c heldout --train.bf16").update()["losses/entropy"]
    assert in_float32 != in_bf16
    assert math.isclose(in_float32, in_bf16, rel_tol=0.05)


def test_the_live_display_shows_progress_speed_losses_and_lifespan(trainer_with):
    trainer = trainer_with("-c heldout --train.batch-size 1024")
    screen = io.StringIO()
    with Display("[bold]my run", 5000, console=Console(file=screen, force_terminal=True, width=90)) as display:
        metrics = trainer.update(display.show_phase)
        display.show_update(metrics, math.inf)

    lifespan = f"{metrics['length']:.4g}"
    for text in ("[bold]my run", "/5,000 steps", " left", "engine", "acting", "learning", "value_loss", lifespan):
        assert text in screen.getvalue()


def test_sizes_that_cannot_fit_are_refused_with_one_that_does(refuses, monkeypatch):
    monkeypatch.setattr("psutil.virtual_memory", lambda: SimpleNamespace(total=8e9, available=8 * 10**9))
    command = ("train", "-a", "swift", "-c", "heldout", "--train.device=cpu")
    assert "--train.num-envs 3" in refuses(*command, "--train.num-envs=4096")
    assert "--train.batch-size 9" in refuses(*command, "--train.batch-size=1e7")


def test_gpu_worlds_are_refused_without_a_gpu(refuses):
    output = refuses("train", "-c", "heldout", "--train.device", "cpu", "--vectorization", "cuda")
    assert "the network is on the CPU" in output
