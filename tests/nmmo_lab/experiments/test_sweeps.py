"""Sweeps on Optuna: choosing trials, sharing them between workers, and continuing under the same conditions."""

import json
import re
import shlex
import shutil
import signal
from pathlib import Path

import pytest
import yaml

from nmmo_lab.experiments.sweeps.trials import judge
from tests.helpers import SAMPLES, TINY, assert_same_run, read_metrics, read_until, reference, start, train

# A batch of 32 steps is too small for TINY's minibatches.
GRID = """
sweep:
  method: grid
  metric: {name: episodic_return, goal: maximize}
  parameters:
    train:
      parameters:
        learning_rate: {values: [1e-4, 1e-2]}
        batch_size: {values: [32, 256]}
"""


def sweep(*flags, steps=1200):
    """Return the command of a sweep of tiny runs."""
    return "train", "-m", "sweep", "-a", "hybrid", *TINY, "--train.total-timesteps", steps, *flags


def trials(name="sweep_hybrid"):
    """Return the folders of a sweep's trials."""
    return sorted(Path("runs", name).glob("trial_*"))


def settings_of(run):
    """Return a run's `train` settings."""
    return yaml.safe_load((run / "config.yaml").read_text())["train"]


def write_config(text):
    Path("config.yaml").write_text(text)


@pytest.fixture
def untrained_trials(monkeypatch):
    """The settings of each trial that a sweep starts. None is trained, and each scores more than the last."""
    all_settings = []

    def run_trial(request, *_):
        all_settings.append(request.settings)
        return 0, len(all_settings)

    monkeypatch.setattr("nmmo_lab.experiments.sweeps.running.run_trial", run_trial)
    return all_settings


def test_a_grid_skips_sizes_that_do_not_fit_and_prints_flags_that_repeat_the_best(succeeds, refuses):
    write_config(GRID)
    output = succeeds(*sweep())
    assert output.count("Not starting") == 2
    assert [settings_of(run)["learning_rate"] for run in trials()] == [1e-4, 1e-2]
    assert [settings_of(run)["batch_size"] for run in trials()] == [256, 256]

    best = max(trials(), key=lambda run: judge(run, "return"))
    assert f"is {best}, with return" in output
    printed_flags = shlex.split(re.search(r"\n  (--train.*)", output)[1])
    succeeds(*train("again", *printed_flags, steps=1200))
    assert_same_run("again", best.relative_to("runs"))

    # A finished sweep trains nothing more, and its parameters cannot be changed.
    assert "Training" not in succeeds(*sweep())
    write_config(GRID.replace("1e-2", "1e-3"))
    assert "another `parameters`" in refuses(*sweep())


@pytest.mark.slow
def test_upstreams_sweep_section_loads_as_it_is(succeeds):
    upstream = yaml.safe_load(reference("upstream_config.yaml").read_text())
    write_config(yaml.safe_dump({"sweep": upstream["sweep"]}))
    succeeds(*sweep("--trials", 2, "--train.seed", 2))
    assert len(trials()) == 2
    for settings in map(settings_of, trials()):
        assert 1e-4 <= settings["learning_rate"] <= 0.1
        assert settings["batch_size"] >= settings["batch_rows"] * settings["bptt_horizon"]


@pytest.mark.slow
def test_workers_share_a_sweep_and_a_killed_ones_trial_is_continued(succeeds):
    write_config("sweep: {method: bayes, run_cap: 3, parameters: {train.gamma: {min: 0.5, max: 1}}}")
    command = sweep("--train.save-seconds", 0, steps=3000)
    with start(*command) as first_worker:
        read_until(first_worker, "update 2")
        first_worker.send_signal(signal.SIGSTOP)  # It keeps its claim while a second worker does the other trials.
        assert "Other workers are still on 1" in succeeds(*command)
        first_worker.kill()

    output = succeeds(*command)
    assert "Continuing from update" in output
    assert "best of 3 trials" in output
    assert len({settings_of(run)["gamma"] for run in trials()}) == 3
    assert all(read_metrics(run)[-1]["agent_step"] >= 3000 for run in trials())


def test_a_trial_that_diverges_does_not_end_the_sweep(succeeds):
    write_config("sweep: {method: grid, parameters: {train.learning_rate: {values: [1e30, 1e-4]}}}")
    assert "Trial 0 failed" in succeeds(*sweep())
    assert json.loads(Path("runs/sweep_hybrid/best_settings.json").read_text())["trial"] == 1


@pytest.mark.parametrize(
    ("section", "message"),
    [
        ("{metric: {name: retrun}, parameters: {train.gamma: {value: 1}}}", "Did you mean 'return'"),
        ("{metric: {name: eval/score}, parameters: {train.gamma: {value: 1}}}", "Set train.eval_interval"),
        ("{parameters: {train.gama: {value: 1}}}", "Did you mean 'train.gamma'"),
        ("{parameters: {train.gamma: {min: 1, max: 0}}}", "`min` below a `max`"),
        ("{method: grid, parameters: {train.gamma: {min: 0, max: 1}}}", "needs `values`"),
        ("{method: grid, parameters: {train.batch_size: {values: [1, 2]}}}", "None of the sweep's settings fit"),
        pytest.param(
            "{parameters: {train.batch_size: {values: [1, 2]}}}",
            "None of the sweep's settings fit",
            marks=pytest.mark.slow,
        ),
        ("{parameters: {train.gamma: {min: 0, max: 1, q: 0.1}}}", "`q` has no effect"),
        ("{parameters: {train.gamma: {distribution: normal, min: 0, max: 1}}}", "`max` has no effect"),
        ("[1]", "should hold"),
    ],
)
def test_a_bad_sweep_is_refused_before_any_training(refuses, section, message):
    write_config(f"sweep: {section}")
    assert message in refuses(*sweep())
    assert not trials()


def test_a_sweep_continues_only_under_the_conditions_of_its_earlier_trials(succeeds, refuses, untrained_trials):
    write_config("sweep: {parameters: {train.gamma: {min: 0, max: 1}}}")
    tasks = "tasks: [{name: Live, goal: {TickGE: {num_tick: 50}}}]"
    Path("tasks.yaml").write_text(tasks)
    evaluation = ("--train.eval-interval", 2, "--train.eval-tasks", "tasks.yaml")
    succeeds(*sweep(*evaluation, "--trials", 1))

    one_more = (*evaluation, "--trials", 2)
    assert "train.total_timesteps was 1200, and is 2400" in refuses(*sweep(*one_more, steps=2400))
    assert "env.num_npcs was 16, and is 0" in refuses(*sweep(*one_more, "--env.num-npcs", 0))
    assert "--init-from" in refuses(*sweep(*one_more, "--init-from", SAMPLES / "run_v1" / "model_000002.pt"))
    Path("tasks.yaml").write_text(tasks.replace("50", "500"))
    assert "the tasks in train.eval_tasks" in refuses(*sweep(*one_more))

    # How often a run is saved does not matter, and nor does a value that the sweep overrides.
    Path("tasks.yaml").write_text(tasks)
    assert "best of 2" in succeeds(*sweep(*one_more, "--train.save-seconds", 5, "--train.gamma", 0.5))
    assert len(untrained_trials) == 2


def test_a_sweep_that_recorded_no_conditions_is_checked_against_one_of_its_trials(succeeds, refuses, untrained_trials):
    shutil.copytree(SAMPLES / "formats_v1", ".", dirs_exist_ok=True)
    shutil.copytree("store", "runs/sweep/trial_0000")
    command = ("train", "-m", "sweep", "--config", "sweep.yaml", "-n", "sweep", "--trials", 2)
    assert "train.total_timesteps was 100, and is 200" in refuses(*command, "--train.total-timesteps", 200)
    assert "only its settings can be checked" in succeeds(*command)
    assert "checked" not in succeeds(*command)  # By now it has recorded them.


def test_a_grid_is_played_whole_unless_it_has_a_cap(succeeds, untrained_trials):
    five_values = {"values": [0.1, 0.2, 0.3, 0.4, 0.5]}
    section = {"method": "grid", "parameters": {"train.gamma": five_values, "train.gae_lambda": five_values}}

    def points_played():
        return {(settings.train.gamma, settings.train.gae_lambda) for settings in untrained_trials}

    write_config(yaml.safe_dump({"sweep": section | {"run_cap": 3}}))
    succeeds(*sweep())
    assert len(points_played()) == 3

    write_config(yaml.safe_dump({"sweep": section}))
    succeeds(*sweep())
    assert len(points_played()) == 25


def test_trials_log_to_the_sections_project_unless_a_flag_names_another(succeeds, refuses, untrained_trials):
    section = "sweep: {project: mine, description: A try, parameters: {train.gamma: {value: 1}}}"
    write_config(section)
    succeeds(*sweep("--trials", 1))
    succeeds(*sweep("--trials", 2, "--wandb.project", "typed"))
    assert [settings.wandb.project for settings in untrained_trials] == ["mine", "typed"]

    write_config(section + "\nwandb: {project: other}")
    assert "Remove one" in refuses(*sweep())
