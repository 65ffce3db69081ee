"""Which preset a run gets, what wins over it, and how a continued run or sweep keeps it."""

import shutil
from pathlib import Path

import pytest
import torch
import yaml

from agent_zoo.registry import PUBLISHED_AGENTS, find_agent
from nmmo_lab.experiments.sweeps import running
from tests.helpers import ROOT
from tests.nmmo_lab.config.support import LISTING, request_of, run_file, settings_of, swift_settings, with_values

SWIFT = find_agent("swift")
GPU_PRESET = SWIFT.presets["gpu"]["train"]


def begin_run(settings, folder="runs/a", records_preset=True):
    """Write the config file of a run that has begun. Release 0.1 recorded no preset."""
    content = run_file(settings)
    if not records_preset:
        del content["run"]["preset"]
    Path(folder).mkdir(parents=True)
    Path(folder, "config.yaml").write_text(yaml.safe_dump(content))


@pytest.mark.parametrize("file", [None, LISTING, {"train": {"seed": 3}}])
def test_swift_takes_the_devices_preset(with_gpu, monkeypatch, file):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    on_cpu = swift_settings(file=file)
    assert (on_cpu.run.preset, on_cpu.train.num_envs) == ("cpu", 12)

    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    recorded = run_file(swift_settings(file=file))
    assert recorded["run"]["preset"] == "gpu"
    assert recorded["train"].items() >= {**SWIFT.overrides["train"], **GPU_PRESET}.items()


@pytest.mark.parametrize("agent", PUBLISHED_AGENTS)
def test_the_published_agents_keep_their_sizes_unless_asked(with_gpu, agent):
    unasked = settings_of("-a", agent, file=LISTING)
    assert (unasked.run.preset, unasked.train.num_envs) == ("published", 15)
    asked = settings_of("-a", agent, "--preset", "gpu", file=LISTING)
    assert asked.train.model_dump().items() >= find_agent(agent).presets["gpu"]["train"].items()


@pytest.mark.parametrize(
    ("flags", "file"),
    [
        ("--debug", None),
        ("--train.device cpu", None),
        ("--engine nmmo", None),
        ("--preset cpu", LISTING),
        ("--train.num-envs 12", None),
        ("--train.bptt-horizon 8", LISTING),
        (f"--train.total-timesteps {99 * GPU_PRESET['batch_size']}", None),
        ("", {"train": {"batch_rows": 128}}),
        ("", {"train": {"total_timesteps": "1e7"}}),
        ("", {"swift": {"train": {"batch_size": 32768}}}),
        ("", with_values(LISTING, "train", num_envs=64)),
        ("", {"agent": "swift"}),
        ("", {"agent": "takeru", "run": {"preset": "published"}}),
        ("", yaml.safe_load((ROOT / "demo.yaml").read_text())),
    ],
)
def test_the_gpu_preset_is_not_taken_where_it_would_not_suit(with_gpu, flags, file):
    settings = swift_settings(*flags.split(), file=file)
    assert (settings.run.preset, settings.train.bf16, settings.train.learning_rate) == ("cpu", False, 4e-3)


@pytest.mark.parametrize(
    ("flags", "file", "learning_rate"),
    [
        ("--train.learning-rate 4e-3 --train.total-timesteps 1e9", None, 4e-3),
        ("", {"train": {"learning_rate": 1.5e-4}}, 1.5e-4),
        ("", {"swift": {"train": {"learning_rate": 4e-3}}}, 4e-3),
        ("", with_values(LISTING, "train", learning_rate=1e-3), 1e-3),
        ("--preset gpu", {"agent": "swift", "train": {"learning_rate": 4e-3}}, 4e-3),
    ],
)
def test_what_a_user_wrote_wins_over_a_preset(with_gpu, flags, file, learning_rate):
    train = swift_settings(*flags.split(), file=file).train
    assert (train.learning_rate, train.num_envs) == (learning_rate, GPU_PRESET["num_envs"])


def test_a_preset_works_under_debug():
    train = swift_settings("--preset", "gpu", "--debug").train
    assert train.bf16
    assert train.batch_size == train.batch_rows * train.bptt_horizon == 1024


def test_a_preset_that_the_agent_lacks_is_refused(refuses):
    assert "no preset 'published'. Choose from: cpu, gpu" in refuses("train", "-a", "swift", "--preset", "published")


@pytest.mark.parametrize("records_preset", [True, False])
def test_a_cpu_run_keeps_its_values_on_a_gpu_until_a_flag_changes_its_preset(with_gpu, notices, records_preset):
    first = swift_settings("--preset", "cpu", "--train.ent-coef", 0.1, "--train.seed", 5)
    begin_run(first, records_preset=records_preset)
    shutil.copy(ROOT / "config.yaml", ".")
    assert swift_settings("-n", "a") == first
    assert swift_settings("-n", "a", "--preset", "cpu") == first
    assert swift_settings("-n", "a", file=LISTING).run.preset == "cpu"

    changed = request_of("-n", "a", "--preset", "gpu")
    changed.report()
    assert changed.settings == swift_settings("--train.seed", 5)
    assert f"train.num_envs changes from 12 to {GPU_PRESET['num_envs']}." in notices


def test_a_gpu_run_keeps_its_values_on_a_cpu_until_a_flag_changes_its_preset(without_gpu):
    first = swift_settings("--preset", "gpu", "--train.learning-rate", 1e-3)
    begin_run(first)
    assert swift_settings("-n", "a") == first
    assert swift_settings("-n", "a", "--preset", "gpu") == first
    assert swift_settings("-n", "a", "--preset", "cpu") == swift_settings()


@pytest.mark.parametrize(
    ("varied", "values", "began_on_cpu", "preset"),
    [
        ("gamma", [0.9, 0.99], False, "gpu"),
        ("gamma", [0.9, 0.99], True, "cpu"),
        ("total_timesteps", [10**6, 10**9], False, "cpu"),
    ],
)
def test_all_trials_of_a_sweep_have_one_preset(with_gpu, succeeds, monkeypatch, varied, values, began_on_cpu, preset):
    trials = []

    def run_trial(request, *_):
        trials.append((request.settings.run.preset, request.settings.train.bf16))
        return 0, 1.0

    monkeypatch.setattr(running, "run_trial", run_trial)
    if began_on_cpu:
        begin_run(swift_settings("--preset", "cpu"), "runs/s/trial_0000", records_preset=False)
    sweep = {"method": "grid", "metric": {"name": "return"}, "parameters": {f"train.{varied}": {"values": values}}}
    Path("config.yaml").write_text(yaml.safe_dump({"sweep": sweep}))
    succeeds("train", "-a", "swift", "-m", "sweep", "-n", "s")
    assert trials == [(preset, preset == "gpu")] * 2
