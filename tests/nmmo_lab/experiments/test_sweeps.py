import json
import re
import shlex
import shutil
import signal
import statistics
from pathlib import Path

import optuna
import pytest
import yaml

from agent_zoo.registry import find_agent
from nmmo_lab.experiments.sweeps.on_wandb import _for_wandb
from nmmo_lab.experiments.sweeps.space import read_space
from nmmo_lab.experiments.sweeps.trials import judge
from tests.helpers import SAMPLES, TINY, assert_same_run, read_metrics, read_until, reference, start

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
    return "train", "-m", "sweep", "-a", "hybrid", *TINY, "--train.total-timesteps", steps, *flags


def trials(name="sweep_hybrid"):
    return sorted(Path("runs", name).glob("trial_*"))


def settings_of(run):
    return yaml.safe_load((run / "config.yaml").read_text())["train"]


def test_a_grid_skips_sizes_that_do_not_fit_and_prints_flags_that_repeat_the_best(succeeds, refuses):
    Path("config.yaml").write_text(GRID)
    output = succeeds(*sweep())
    assert output.count("Not starting") == 2
    assert [(settings_of(run)["learning_rate"], settings_of(run)["batch_size"]) for run in trials()] == [
        (1e-4, 256),
        (1e-2, 256),
    ]
    best = max(trials(), key=lambda run: judge(run, "return"))
    assert f"is {best}, with return" in output
    flags = shlex.split(re.search(r"\n  (--train.*)", output)[1])
    succeeds("train", "-n", "again", *sweep(*flags)[3:])
    assert_same_run("again", best.relative_to("runs"))
    assert "Training" not in succeeds(*sweep())
    Path("config.yaml").write_text(GRID.replace("1e-2", "1e-3"))
    assert "another `parameters`" in refuses(*sweep())


def test_upstreams_sweep_section_loads_as_it_is(succeeds):
    Path("config.yaml").write_text(
        yaml.safe_dump({"sweep": yaml.safe_load(reference("upstream_config.yaml").read_text())["sweep"]})
    )
    succeeds(*sweep("--trials", 2, "--train.seed", 2))
    assert len(trials()) == 2
    assert all(
        1e-4 <= s["learning_rate"] <= 0.1 and s["batch_size"] >= s["batch_rows"] * s["bptt_horizon"]
        for s in map(settings_of, trials())
    )


def test_workers_share_a_study_and_a_killed_ones_trial_is_continued(succeeds):
    Path("config.yaml").write_text("sweep: {method: bayes, run_cap: 3, parameters: {train.gamma: {min: 0.5, max: 1}}}")
    flags = sweep("--train.save-seconds", 0, steps=3000)
    with start(*flags) as first:
        read_until(first, "update 2")
        first.send_signal(signal.SIGSTOP)
        assert "Other workers are still on 1" in succeeds(*flags)
        first.kill()
    output = succeeds(*flags)
    assert "Continuing from update" in output
    assert "best of 3 trials" in output
    assert len({settings_of(run)["gamma"] for run in trials()}) == 3
    assert all(read_metrics(run)[-1]["agent_step"] >= 3000 for run in trials())


def test_a_trial_that_diverges_does_not_end_the_sweep(succeeds):
    Path("config.yaml").write_text("sweep: {method: grid, parameters: {train.learning_rate: {values: [1e30, 1e-4]}}}")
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
        ("{parameters: {train.batch_size: {values: [1, 2]}}}", "None of the sweep's settings fit"),
        ("{parameters: {train.gamma: {min: 0, max: 1, q: 0.1}}}", "`q` has no effect"),
        ("{parameters: {train.gamma: {distribution: normal, min: 0, max: 1}}}", "`max` has no effect"),
        ("[1]", "should hold"),
    ],
)
def test_a_bad_sweep_is_refused_before_any_training(refuses, section, message):
    Path("config.yaml").write_text(f"sweep: {section}")
    assert message in refuses(*sweep())
    assert not trials()


@pytest.fixture
def played(monkeypatch):
    """The settings of each trial, which is not trained."""
    played = []
    monkeypatch.setattr(
        "nmmo_lab.experiments.sweeps.running.run_trial",
        lambda request, *_: (played.append(request.settings) or 0, len(played)),
    )
    return played


def test_a_sweep_continues_only_under_the_conditions_of_its_earlier_trials(succeeds, refuses, played):
    Path("config.yaml").write_text("sweep: {parameters: {train.gamma: {min: 0, max: 1}}}")
    tasks = "tasks: [{name: Live, goal: {TickGE: {num_tick: 50}}}]"
    Path("tasks.yaml").write_text(tasks)
    flags = ("--train.eval-interval", 2, "--train.eval-tasks", "tasks.yaml", "--trials")
    succeeds(*sweep(*flags, 1))
    assert "train.total_timesteps was 1200, and is 2400" in refuses(*sweep(*flags, 2, steps=2400))
    assert "env.num_npcs was 16, and is 0" in refuses(*sweep(*flags, 2, "--env.num-npcs", 0))
    assert "--init-from" in refuses(*sweep(*flags, 2, "--init-from", SAMPLES / "run_v1" / "model_000002.pt"))
    Path("tasks.yaml").write_text(tasks.replace("50", "500"))
    assert "the tasks in train.eval_tasks" in refuses(*sweep(*flags, 2))
    Path("tasks.yaml").write_text(tasks)
    assert "best of 2" in succeeds(*sweep(*flags, 2, "--train.save-seconds", 5, "--train.gamma", 0.5))
    assert len(played) == 2


def test_an_older_sweep_is_checked_against_one_of_its_trials(succeeds, refuses, played):
    shutil.copytree(SAMPLES / "formats_v1", ".", dirs_exist_ok=True)
    shutil.copytree("store", "runs/sweep/trial_0000")
    flags = ("train", "-m", "sweep", "--config", "sweep.yaml", "-n", "sweep", "--trials", 2)
    assert "train.total_timesteps was 100, and is 200" in refuses(*flags, "--train.total-timesteps", 200)
    assert "only its settings can be checked" in succeeds(*flags)
    assert "checked" not in succeeds(*flags)


def test_a_grid_is_played_whole_unless_it_has_a_cap(succeeds, played):
    five = {"values": [0.1, 0.2, 0.3, 0.4, 0.5]}
    section = {"method": "grid", "parameters": {"train.gamma": five, "train.gae_lambda": five}}
    for more, count in (({"run_cap": 3}, 3), ({}, 25)):
        Path("config.yaml").write_text(yaml.safe_dump({"sweep": section | more}))
        succeeds(*sweep())
        assert len({(settings.train.gamma, settings.train.gae_lambda) for settings in played}) == count


def test_the_sections_project_is_its_trials(succeeds, refuses, played):
    section = "sweep: {project: mine, description: A try, parameters: {train.gamma: {value: 1}}}"
    Path("config.yaml").write_text(section)
    succeeds(*sweep("--trials", 1))
    succeeds(*sweep("--trials", 2, "--wandb.project", "typed"))
    assert [settings.wandb.project for settings in played] == ["mine", "typed"]
    Path("config.yaml").write_text(section + "\nwandb: {project: other}")
    assert "Remove one" in refuses(*sweep())


def space_of(section):
    return read_space(yaml.safe_load(section), find_agent("hybrid"), "test")


@pytest.mark.parametrize(("metric", "goal"), [("episodic_return", "maximize"), ("losses/value_loss", "minimize")])
def test_without_a_goal_a_loss_is_minimized_and_the_rest_maximized(metric, goal):
    space = space_of(f"{{metric: {{name: {metric}}}, parameters: {{train.gamma: {{value: 1}}}}}}")
    assert space.metric.goal == _for_wandb(space, None)["metric"]["goal"] == goal


@pytest.mark.parametrize(
    ("name", "written", "sent", "step", "median"),
    [
        ("gamma", "min: 0, max: 1", "uniform", None, 0.5),
        ("num_envs", "min: 1.0, max: 99.0", "int_uniform", 1, 50),
        ("num_envs", "distribution: log_uniform_values, min: 10, max: 1000", "q_log_uniform_values", 1, 100),
        ("num_envs", "distribution: q_log_uniform_values, min: 8, max: 2048, q: 8", "q_log_uniform_values", 8, 128),
        ("gamma", "distribution: log_uniform, min: -2, max: 0", "log_uniform", None, 0.37),
        ("gamma", "distribution: normal, mu: 0.9, sigma: 0.01", "normal", None, 0.9),
        ("num_envs", "distribution: log_normal, mu: 3, sigma: 0.5", "q_log_normal", 1, 20),
    ],
)
def test_wandb_is_told_the_distribution_that_is_drawn_from_here(name, written, sent, step, median):
    space = space_of(f"parameters: {{train.{name}: {{{written}}}}}")
    assert _for_wandb(space, None)["parameters"][f"train.{name}"]["distribution"] == sent
    study = optuna.create_study(sampler=optuna.samplers.RandomSampler(0))
    drawn = [space.draw(study.ask())[f"train.{name}"] for _ in range(400)]
    assert statistics.median(drawn) == pytest.approx(median, rel=0.25)
    if step:
        assert all(isinstance(value, int) and value % step == 0 for value in drawn)
    else:
        assert len(set(drawn)) == len(drawn)
