import json
import re
import shlex
import signal
from pathlib import Path

import pytest
import yaml

from nmmo_lab.sweeps.trials import judge
from tests.helpers import TINY, assert_same_run, read_metrics, read_until, reference, start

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
        ("[1]", "should hold"),
    ],
)
def test_a_bad_sweep_is_refused_before_any_training(refuses, section, message):
    Path("config.yaml").write_text(f"sweep: {section}")
    assert message in refuses(*sweep())
    assert not trials()
