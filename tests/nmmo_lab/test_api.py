"""The Python API does what the commands do, leaves its caller's process as it was, and refuses bad input."""

import logging
import os
import random
import re
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import polars as pl
import pytest
import torch
from polars.testing import assert_frame_equal

import nmmo_lab
from agent_zoo.core.policies.policy_file import save_policy
from nmmo_common.signals import STOP_SIGNALS
from nmmo_lab import UserError
from nmmo_lab.cli.training_flags import request_from_flags
from reinforcement_learning.hardware.devices import choose_device, own_torch_settings
from tests.helpers import TINY, assert_same_run, make_policy, read_metrics
from tests.helpers import train as train_flags

GAME = {"num_agents": 16, "num_npcs": 8, "num_maps": 2, "max_episode_length": 12}
GAME_FLAGS = [f"--env.{key}={value}" for key, value in GAME.items()]


def train(name, steps=700, **arguments):
    """Call `nmmo_lab.train` with the settings that `train_flags` gives the command."""
    sections = request_from_flags(TINY).flags
    sections["train"] |= {"total_timesteps": steps, **arguments.pop("train", {})}
    return nmmo_lab.train("hybrid", name=name, track=False, **sections, **arguments)


def evaluate(policies, mode="pve", **arguments):
    """Call `nmmo_lab.evaluate` for two episodes of a small game, unless `arguments` say otherwise."""
    arguments = {"episodes": 2, "env": GAME} | arguments
    return nmmo_lab.evaluate(policies, mode, **arguments)


def name_in_results(run):
    return f"{run.path.name}/{run.policy.stem}"


@pytest.fixture
def policies():
    """The files of two untrained policies, a and b, in the folder `policies`."""
    files = [Path("policies/a.pt"), Path("policies/b.pt")]
    Path("policies").mkdir()
    for seed, file in enumerate(files):
        save_policy(make_policy(seed=seed), file)
    return files


class AtUpdate:
    """A callback that calls a function after each update."""

    def __init__(self, function):
        self.function = function

    def on_update(self, metrics):
        self.function()


def test_a_call_trains_and_continues_the_same_run_as_the_command(succeeds):
    succeeds(*train_flags("command", steps=700))
    begun = train("call", train={"max_minutes": 1e-9, "data_dir": Path("runs"), "seed": np.int64(1)})
    assert not begun.finished
    assert begun.metrics["update"].to_list() == [1]

    run = nmmo_lab.train(name="call", track=False, train={"max_minutes": None})
    assert_same_run("command", "call")
    assert Path("runs/call/config.yaml").read_text() == Path("runs/command/config.yaml").read_text()
    assert (run.path, run.finished) == (Path("runs/call"), True)
    assert run.policy == run.path / f"model_{len(run.metrics):06d}.pt"
    assert run.metrics["losses/entropy"].to_list() == [line["losses/entropy"] for line in read_metrics(run.path)]
    assert nmmo_lab.train(name="call", track=False).policy == run.policy

    child = train(None, steps=1, init_from=run)
    assert str(run.policy) in (child.path / "config.yaml").read_text()
    assert set(evaluate([run, child])["policy"]) == {name_in_results(run), name_in_results(child)}


@pytest.mark.slow
def test_runs_keep_their_own_results_and_are_summarized_over_seeds():
    runs = [train(f"seed{seed}", steps=300, train={"seed": seed, "checkpoint_interval": 1}) for seed in (1, 2)]
    assert evaluate("runs", checkpoints=2)["policy"].n_unique() == 4

    lives = evaluate(runs)
    control = evaluate([run.path for run in runs], wrong_tasks=True)
    assert lives["run"].value_counts().sort("run").rows() == [("seed1", 32), ("seed2", 32)]
    assert {Path(file).parent.name for file in control["file"] if "wrong-tasks" in file} == {"seed1", "seed2"}

    board = nmmo_lab.summarize(lives)
    assert board["mode"].n_unique() == 1
    assert set(board["policy_name"]) == {name_in_results(run) for run in runs}

    groups = nmmo_lab.summarize("runs")
    assert groups["seeds"].to_list() == [2, 2]
    assert_frame_equal(groups, nmmo_lab.summarize(runs))

    # In PvP the runs stand for their policy files, and keep no results of their own.
    assert evaluate(runs, "pvp")["run"].is_null().all()
    with pytest.raises(UserError, match="Leave out `output`"):
        evaluate("runs", output="elsewhere")
    with pytest.raises(UserError, match="`checkpoints` is for runs"):
        evaluate(runs[0].policy, checkpoints=2)


def process_settings():
    """Return all the global state that a call could change."""
    loggers = [logging.getLogger(name) for name in ("", "nmmo_lab", "evaluation", "reinforcement_learning", "analysis")]
    return {
        "logging": [(logger.level, logger.propagate, [*logger.handlers]) for logger in loggers],
        "signals": [signal.getsignal(number) for number in STOP_SIGNALS],
        "streams": (sys.stdout, sys.stderr),
        "torch": (torch.get_num_threads(), torch.get_default_dtype(), torch.is_grad_enabled()),
        "precision": (torch.get_float32_matmul_precision(), torch.are_deterministic_algorithms_enabled()),
        "generators": (torch.get_rng_state().tolist(), np.random.get_state()[1].tolist(), random.getstate()),
        "environment": dict(os.environ),
    }


def test_calls_work_under_the_callers_settings_and_leave_them(monkeypatch, capsys, request):
    train("plain", quiet=True)
    assert capsys.readouterr() == ("", "")

    monkeypatch.setattr(logging.root, "handlers", [])  # This is a program that has not set logging up.
    request.addfinalizer(lambda: torch.set_default_dtype(torch.float32))
    torch.set_default_dtype(torch.float64)
    with torch.no_grad():
        before = process_settings()
        run = train("odd", callbacks=[AtUpdate(lambda: torch.rand(1))])
        nmmo_lab.summarize(evaluate(run))
        with pytest.raises(UserError):
            train("refused", train={"pool_dir": "nowhere"})
        assert process_settings() == before
    assert_same_run("plain", "odd")
    shown = capsys.readouterr()
    assert "update 1 " in shown.out
    assert shown.err.count("Training hybrid on cpu") == 1


def test_the_cudnn_settings_of_a_gpu_run_are_put_back(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda: (9, 0))
    monkeypatch.setattr(torch.cuda, "get_arch_list", lambda: ["sm_90"])
    cudnn = torch.backends.cudnn
    before = (cudnn.deterministic, cudnn.allow_tf32)
    with own_torch_settings():
        choose_device("cuda", not cudnn.deterministic, not cudnn.allow_tf32)
        assert (cudnn.deterministic, cudnn.allow_tf32) != before
    assert (cudnn.deterministic, cudnn.allow_tf32) == before


def test_a_signal_reaches_the_caller_once_the_run_is_saved(request):
    with pytest.raises(KeyboardInterrupt):
        train("run", callbacks=[AtUpdate(lambda: signal.raise_signal(signal.SIGINT))])
    assert Path("runs/run/model_000001.pt").is_file()

    was_saved = []

    def callers_handler(*_):
        was_saved.append(Path("runs/run/model_000002.pt").is_file())

    earlier_handler = signal.signal(signal.SIGTERM, callers_handler)
    request.addfinalizer(lambda: signal.signal(signal.SIGTERM, earlier_handler))
    with pytest.raises(SystemExit, match="143"):
        train("run", callbacks=[AtUpdate(lambda: signal.raise_signal(signal.SIGTERM))])
    assert was_saved == [True]


def test_lives_and_their_leaderboard_are_those_of_the_commands(policies, succeeds):
    lives = evaluate(policies, "pvp", repeats=2, seed=3, deal_tasks=True, yardsticks=["random"])
    assert sorted(Path("policies").iterdir()) == policies

    flags = ["-n", 2, "-r", 2, "-s", 3, "--deal-tasks", "--yardstick", "random", *GAME_FLAGS]
    succeeds("evaluate", "policies", "pvp", *flags)
    stored = pl.concat(map(pl.read_parquet, sorted(Path("policies").glob("*.parquet"))))
    assert len(stored) == 2 * 2 * 16
    assert_frame_equal(lives.select(stored.columns), stored)

    board = nmmo_lab.summarize(lives.sample(fraction=1, shuffle=True, seed=0))
    assert_frame_equal(board, nmmo_lab.summarize("policies"))
    written_scores = pl.read_csv("policies/leaderboard.tsv", separator="\t")["score"].to_list()
    assert written_scores == pytest.approx(board["score"].to_list(), abs=1e-6)


def test_lives_can_be_joined_and_chosen_by_whole_policies(policies):
    together = evaluate("policies", output="both")
    board = nmmo_lab.summarize(together)
    apart = [evaluate({file.stem: file}) for file in policies]
    assert nmmo_lab.summarize(pl.concat(apart))["lives"].to_list() == [32, 32]
    only_b = nmmo_lab.summarize(together.filter(policy="b"))
    assert only_b["policy_name", "score"].rows() == board.filter(policy_name="b")["policy_name", "score"].rows()

    # Results of another game are kept apart even if their files have the same name.
    same_prefix = Path(together["file"][0]).stem.removesuffix("_1")
    other_game = evaluate(policies[1], env=GAME | {"num_npcs": 0}, prefix=same_prefix)
    assert nmmo_lab.summarize(pl.concat([apart[0], other_game]))["mode"].n_unique() == 2

    for lives, message in (
        (together.filter(episode=0), "only whole policies or seeds"),
        (together.with_columns(progress=1.0), "not those in"),
        (pl.concat([together, together]), "each of a policy's lives once"),
        (pl.concat([together, apart[0]]), "would count twice"),
        (together.drop("file"), "lack the columns file"),
        (together.filter(policy="c"), "holds no lives"),
    ):
        with pytest.raises(UserError, match=message):
            nmmo_lab.summarize(lives)
    shutil.rmtree("both")
    with pytest.raises(UserError, match="is gone"):
        nmmo_lab.summarize(together)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: nmmo_lab.train("swfit"), "Did you mean 'swift'"),
        (lambda: nmmo_lab.train(trian={}), "Did you mean 'train'"),
        (lambda: nmmo_lab.train(total_timesteps=5), "goes in its section"),
        (lambda: nmmo_lab.train(sweep={}), "not a section that can be given here"),
        (lambda: nmmo_lab.train(env=4), "should be a dict"),
        (lambda: nmmo_lab.train(env={"num_agent": 4}), "Did you mean 'num_agents'"),
        (lambda: nmmo_lab.train(name="a/b"), "plain name"),
        (lambda: nmmo_lab.train(config="missing.yaml"), "missing.yaml"),
        (lambda: train("run", callbacks=[print]), "should have one of the methods"),
        (lambda: train("run", train={"data_dir": "policies/a.pt"}), "Not a directory"),
        (lambda: evaluate("policies", "PvE"), "'pve' or 'pvp'"),
        (lambda: evaluate("policies", episodes=0), "`episodes` cannot be 0"),
        (lambda: evaluate("policies", episode=2), "Did you mean 'episodes'"),
        (lambda: evaluate("policies", yardsticks="random"), r"as in \['random'\]"),
        (lambda: evaluate("policies", train={"seed": 2}), "does not take train.seed"),
        (lambda: evaluate("policies", policy={}), "not a section that can be given here"),
        (lambda: evaluate(7), r"help\(nmmo_lab.evaluate\)"),
        (lambda: evaluate([]), "nothing to evaluate"),
        (lambda: evaluate("missing.pt"), "no policy file missing.pt"),
        (lambda: evaluate(["policies"]), "is a folder"),
        (lambda: evaluate(["policies/a.pt", "./policies/a.pt"]), "would both be called a"),
        (lambda: evaluate("policies/a.pt", tasks="missing.yaml"), "missing.yaml"),
        (lambda: nmmo_lab.summarize("policies"), "no result files"),
        (lambda: nmmo_lab.report(), "needs a run or a folder"),
        (lambda: nmmo_lab.report("policies", figures=["jpg"]), "'png', 'pdf' or 'svg'"),
    ],
)
def test_bad_input_raises_user_error_and_leaves_no_file(call, message, policies):
    with pytest.raises(UserError, match=message):
        call()
    assert sorted(Path().glob("*/*")) == policies


def test_importing_the_package_loads_no_library_and_summarizing_needs_no_torch():
    code = """
import sys, nmmo_lab
print({"numpy", "polars", "pydantic", "torch"} & set(sys.modules))
nmmo_lab.summarize
print({"numba", "torch"} & set(sys.modules))
"""
    assert subprocess.check_output([sys.executable, "-c", code], text=True).split() == ["set()", "set()"]


def test_only_the_command_line_imports_argparse_or_its_own_modules():
    package = Path(nmmo_lab.__file__).parent
    pattern = re.compile(r"^\s*(import|from) (argparse|nmmo_lab\.cli)\b", re.MULTILINE)
    importers = {
        file.relative_to(package).parts[0] for file in package.rglob("*.py") if pattern.search(file.read_text())
    }
    assert importers == {"cli", "__main__.py"}
