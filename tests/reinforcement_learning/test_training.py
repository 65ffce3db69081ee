import io
import math
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest
import torch
import yaml
from rich.console import Console

from agent_zoo.core.policies.policy_file import load_policy
from agent_zoo.registry import BUILTIN_AGENTS
from nmmo_sim.actions import Head
from reinforcement_learning.algorithms.ppo.ppo import PPO
from reinforcement_learning.optimizer import Optimizer
from reinforcement_learning.runs import loop
from reinforcement_learning.runs.display import Display
from reinforcement_learning.runs.run_folder import RunFolder
from tests.helpers import ONE_UPDATE, ROOT, assert_same_run, final_weights, read_metrics, same_weights, train


@pytest.mark.parametrize("agent", BUILTIN_AGENTS)
def test_every_agent_trains_and_leaves_a_run_that_explains_itself(succeeds, agent):
    output = succeeds(*train("run", "-a", agent, "--train.checkpoint-interval", "4"))
    lines = read_metrics("runs/run")
    assert [line["update"] for line in lines] == [1, 2, 3, 4, 5, 6]
    assert all({"agent_step", "uptime", "length", "return"} <= line.keys() for line in lines)
    assert lines[-2]["agent_step"] < 1500 <= lines[-1]["agent_step"]
    assert lines[0]["agent_step"] == 16 * lines[0]["world_tick"]
    assert lines[1]["learning_rate"] == pytest.approx(lines[0]["learning_rate"] * (1 - lines[0]["agent_step"] / 1500))
    assert sorted(path.name for path in Path("runs/run").glob("*.pt")) == [
        "model_000004.pt",
        "model_000006.pt",
        "trainer_state.pt",
    ]
    assert load_policy(Path("runs/run/model_000006.pt")).agent_step == lines[-1]["agent_step"]
    assert torch.load("runs/run/trainer_state.pt", weights_only=True)["version"] == 2
    assert yaml.safe_load(Path("runs/run/config.yaml").read_text())["agent"] == agent
    by_task = [
        v["count"] for line in read_metrics("runs/run", "task_metrics.jsonl") for k, v in line.items() if k != "update"
    ]
    assert sum(by_task) == sum(line["agent_episodes"] for line in lines) > 0
    assert output.count(" steps/s ") == 6
    assert "\x1b" not in output


def test_it_learns_what_is_rewarded(trainer_with):
    trainer = trainer_with("-a takeru --train.learning-rate 1e-2 --train.gamma 0 --train.update-epochs 2")
    trainer.policy.wrapper.reward = lambda before, after: (
        1.0 * (trainer.actor._filter.previous_actions.numpy()[before.seats, Head.MOVE] == 2)
    )
    before = trainer.collector.collect().reward.mean()
    for _ in range(15):
        trainer.update()
    assert before < 0.4
    assert trainer.collector.collect().reward.mean() > 0.6


def test_one_seed_gives_one_run_whatever_the_engine_or_vectorization(succeeds):
    succeeds(*train("a"))
    succeeds(*train("b", "--vectorization", "multiprocessing"))
    succeeds(*train("c", "--engine", "nmmo", "--vectorization", "serial"))
    assert_same_run("a", "b")
    assert_same_run("a", "c")


def test_runs_with_other_seeds_have_no_world_in_common(trainer_with):
    spawns = set()
    for seed in (1, 2):
        agents = next(trainer_with(f"--train.seed {seed} --train.num-envs 6").collector._ticks).frame.agents.numpy()
        spawns |= {world.tobytes() for world in agents["state"].reshape(6, -1)}
    assert len(spawns) == 12


@pytest.mark.parametrize(
    "flags",
    [
        (),
        ("-a", "neurips23_start_kit"),
        ("-a", "swift", "--train.optimizer", "muon"),
        ("--train.pool-kernel", "0,1", "--train.pool-interval", "1", "--train.checkpoint-interval", "4"),
        ("--train.pool-kernel", "0,1", "--train.pool-yardsticks", "random"),
    ],
)
def test_a_named_run_continues_exactly(succeeds, flags):
    succeeds(*train("whole", *flags))
    succeeds(*train("pieces", *flags, *ONE_UPDATE))
    first_policy = Path("runs/pieces/model_000001.pt").read_bytes()
    assert "Continuing from update 1" in succeeds(*train("pieces", *flags, *ONE_UPDATE, "--no-track"))
    assert "train.max_minutes changes" in succeeds("train", "-n", "pieces", "--train.max-minutes", "~")
    assert_same_run("whole", "pieces")
    assert Path("runs/pieces/model_000001.pt").read_bytes() == first_policy
    assert "steps/s" not in succeeds("train", "-n", "pieces")
    assert_same_run("whole", "pieces")


def test_a_run_killed_before_its_first_checkpoint_or_in_mid_line_continues(succeeds):
    succeeds(*train("whole"))
    succeeds(*train("late", *ONE_UPDATE))
    Path("runs/early").mkdir()
    shutil.copy("runs/whole/config.yaml", "runs/early")
    for name in ("early", "late"):
        Path(f"runs/{name}/metrics.jsonl").write_text(Path("runs/whole/metrics.jsonl").read_text()[:-50])
        succeeds("train", "-n", name, "--train.max-minutes", "~")
        assert_same_run("whole", name)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGUSR1, signal.SIGKILL])
def test_a_signal_loses_nothing(succeeds, number):
    arguments = train("stopped", "--train.checkpoint-interval", "2", steps=12_000)
    with subprocess.Popen(
        [sys.executable, ROOT / "train.py", *arguments[1:]], stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True
    ) as process:
        for _ in range(3):
            assert process.stdout.readline().startswith("update")
        process.send_signal(number)
        _, errors = process.communicate()
    assert process.returncode == (-9 if number == signal.SIGKILL else 128 + number)
    assert "Traceback" not in errors
    assert "Continuing from update" in succeeds(*arguments)
    succeeds(*train("whole", steps=12_000))
    assert_same_run("whole", "stopped")


def test_a_slow_update_is_abandoned_on_a_signal_and_the_last_saved_one_is_exported(cli, succeeds, monkeypatch):
    succeeds(*train("whole"))
    descend, calls = Optimizer.step, iter(range(99))

    def interrupted(*arguments):
        if next(calls) == 6:  # in the second update
            signal.raise_signal(signal.SIGINT)
            time.sleep(0.01)
        return descend(*arguments)

    with monkeypatch.context() as patch:
        patch.setattr(loop, "GRACE_SECONDS", 0)
        patch.setattr(Optimizer, "step", interrupted)
        assert cli(*train("stopped", "--train.save-seconds", 0))[0] == 130
    assert same_weights(final_weights("runs/stopped"), torch.load("runs/stopped/trainer_state.pt")["weights"])
    assert len(read_metrics("runs/stopped")) == 1
    succeeds(*train("stopped"))
    assert_same_run("whole", "stopped")


@pytest.mark.parametrize("flags", [("--engine", "nmmo", "--vectorization", "serial"), ("--train.num-envs", "3")])
def test_where_worlds_cannot_be_restored_the_run_says_so_and_goes_on(succeeds, flags):
    succeeds(*train("run", *ONE_UPDATE))
    assert "start new episodes" in succeeds(*train("run", *ONE_UPDATE, *flags))
    assert len(read_metrics("runs/run")) == 2


def test_a_run_is_never_overwritten(succeeds, refuses):
    succeeds(*train("run", *ONE_UPDATE))
    files = {path: path.read_bytes() for path in Path("runs/run").iterdir()}
    assert "a run of hybrid, not of takeru" in refuses(*train("run", "-a", "takeru"))
    assert "--policy.input-size 8" in refuses(*train("run", "--policy.input-size", "12"))
    with RunFolder(Path("runs/run")):
        assert "Another process" in refuses(*train("run"))
    assert all(path.read_bytes() == content for path, content in files.items())
    Path("runs/run/trainer_state.pt").write_bytes(b"damaged")
    assert "--init-from runs/run/model_000001.pt" in refuses(*train("run"))
    Path("runs/run/trainer_state.pt").unlink()
    assert "cannot be continued" in refuses(*train("run"))


def test_a_loss_that_is_not_finite_spoils_no_checkpoint(succeeds, refuses):
    succeeds(*train("run", *ONE_UPDATE))
    saved = Path("runs/run/trainer_state.pt").read_bytes()
    assert "not finite" in refuses(*train("run", "--train.learning-rate", "1e30"))
    assert Path("runs/run/trainer_state.pt").read_bytes() == saved


def test_a_run_can_start_from_existing_weights(succeeds, refuses, monkeypatch):
    succeeds(*train("parent", *ONE_UPDATE))
    start = ("--init-from", "runs/parent/model_000001.pt", "--train.seed", "2")
    from_folder = ("--init-from", "runs/parent", "--train.seed", "2")
    succeeds(*train("child", *start, *ONE_UPDATE, "--train.learning-rate", "1e-9"))
    torch.testing.assert_close(final_weights("runs/child"), final_weights("runs/parent"))
    with monkeypatch.context() as patch:  # stopped before its first update, and continued by name alone
        patch.setattr(PPO, "update", lambda *arguments: sys.exit())
        with pytest.raises(SystemExit):
            succeeds(*train("stopped", *from_folder, *ONE_UPDATE, "--train.learning-rate", "1e-9"))
    succeeds("train", "-n", "stopped")
    assert_same_run("child", "stopped")
    assert "--recurrent.num-layers 1" in refuses(*train("other", *start, "--no-recurrence"))
    assert "-a hybrid" in refuses(*train("other", *start, "-a", "yaofeng"))
    assert not Path("runs/other").exists()


def test_target_kl_skips_epochs_and_bf16_trains(trainer_with):
    flags = "--train.update-epochs 3 --train.learning-rate 1e-2"
    assert trainer_with(flags).update()["losses/epochs"] == 3
    assert trainer_with(f"{flags} --train.target-kl 1e-9").update()["losses/epochs"] == 1
    plain, halved = (trainer_with(f"-a hybrid {flag}").update()["losses/entropy"] for flag in ("", "--train.bf16"))
    assert plain != halved
    assert math.isclose(plain, halved, rel_tol=0.05)


def test_the_live_display_shows_progress_speed_losses_and_lifespan(trainer_with):
    trainer, screen = trainer_with("--train.batch-size 1024"), io.StringIO()
    with Display("[bold]my run", 5000, console=Console(file=screen, force_terminal=True, width=90)) as display:
        metrics = trainer.update(display.show_phase)
        display.show_update(metrics, np.inf)
    for text in (
        "[bold]my run",
        "/5,000 steps",
        " left",
        "engine",
        "acting",
        "learning",
        "value_loss",
        f"{metrics['length']:.4g}",
    ):
        assert text in screen.getvalue()
