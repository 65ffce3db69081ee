"""A learner of the user's own declares settings, which flags, files, studies and sweeps can then set."""

import shlex
from pathlib import Path

import pytest
import yaml

import nmmo_lab
from analysis.results.runs import read_run
from nmmo_common.errors import UserError
from nmmo_lab.cli import main
from nmmo_lab.cli.commands.study import read_run_spec
from nmmo_lab.cli.training_flags import request_from_flags
from nmmo_lab.experiments.studies.plan import plan_study
from reinforcement_learning.history.facts import facts_of
from tests.helpers import ONE_UPDATE, TINY, assert_same_run, code_blocks, final_weights, read_metrics, same_weights

PAGE = "guide/own-learner.md"
LEARNER = "shrinking.py:ShrinkAndPerturb"
SMALL = (*TINY, "-c", "heldout", "--train.total-timesteps", 500)


@pytest.fixture(autouse=True)
def _examples():
    reinforce, shrinking = code_blocks(PAGE, "python")
    assert len(shrinking.splitlines()) < 40
    Path("mine.py").write_text(reinforce)
    Path("shrinking.py").write_text(shrinking)


def guide_commands():
    [block] = [block for block in code_blocks(PAGE, "sh") if "--learner.shrink" in block]
    return [shlex.split(line)[1:] for line in block.splitlines()]


def own_values(*flags):
    return request_from_flags(flags).settings.as_layer().get("learner")


def edit_learner(old, new):
    Path("shrinking.py").write_text(Path("shrinking.py").read_text().replace(old, new))


def test_a_flag_is_obeyed_stored_and_kept_when_the_run_is_continued(succeeds, refuses):
    command = (*guide_commands()[0], *SMALL, "--learner.noise", 0.01)
    succeeds(*command)
    assert yaml.safe_load(Path("runs/shrunk/config.yaml").read_text())["learner"] == {"shrink": 0.99, "noise": 0.01}

    succeeds(*command, "-n", "pieces", *ONE_UPDATE)
    assert "--allow-import shrinking.py" in refuses("train", "-n", "pieces", "--learner.noise", 0.5)
    succeeds("train", "-n", "pieces", "--allow-import", "shrinking.py", "--train.max-minutes", "none")
    assert_same_run("shrunk", "pieces")

    succeeds(*command, "-n", "other", "--learner.shrink", 0.5)
    assert not same_weights(final_weights("runs/shrunk"), final_weights("runs/other"))
    assert "learner.shrink changes from 0.5 to 0.7" in succeeds(
        *command, "-n", "other", "--learner.shrink", 0.7, "--train.total-timesteps", 700
    )


def test_the_help_lists_them(capsys):
    with pytest.raises(SystemExit):
        main(["train", "--learner", LEARNER, "--help"])
    help_text = " ".join(capsys.readouterr().out.split())
    assert "--learner.shrink VALUE What each update multiplies the weights by. [0.999]" in help_text


def test_flags_beat_the_file_and_each_value_is_a_fact():
    edit_learner("        noise:", "        on_all: bool = True\n        cap: int | None = 3\n        noise:")
    Path("config.yaml").write_text(f"run: {{learner: '{LEARNER}'}}\nlearner: {{shrink: 0.5, noise: 1e-3}}")
    flags = ("--allow-import", "shrinking.py", "--learner.shrink", 0.25, "--learner.no-on-all", "--learner.cap", "~")
    assert own_values(*flags) == {"shrink": 0.25, "on_all": False, "cap": None, "noise": 0.001}
    assert facts_of(request_from_flags(flags).settings.as_config())["learner.shrink"] == 0.25


def test_a_config_file_imports_no_learner_for_its_settings(refuses):
    Path("shrinking.py").write_text("open('marker', 'w')")
    Path("config.yaml").write_text(f"run: {{learner: '{LEARNER}'}}\nlearner: {{shrink: 0.5}}")
    assert "--allow-import shrinking.py" in refuses("train", "--learner.shrink", 0.1)
    with pytest.raises(SystemExit):
        main(["train", "--help"])
    assert not Path("marker").exists()


def test_mistakes_are_named(refuses):
    assert "learner.shrink is '2'" in refuses("train", "--learner", LEARNER, "--learner.shrink", 2)
    assert "Did you mean '--learner.shrink'" in refuses("train", "--learner", LEARNER, "--learner.shrinc", 1)
    assert "declares none" in refuses("train", "--learner", "mine.py:Reinforce", "--learner.shrink", 1)
    Path("typo.yaml").write_text("learner: {nois: 1}")
    assert "typo.yaml: learner.nois" in refuses("train", "--learner", LEARNER, "--config", "typo.yaml")
    with pytest.raises(UserError, match="To choose the learner"):
        nmmo_lab.train(learner="mappo")
    edit_learner("Field(0.0, ge=0)", "Field(ge=0)")
    assert "noise of shrinking.py:ShrinkAndPerturb has no default" in refuses("train", "--learner", LEARNER)


def test_a_built_in_learner_says_that_it_does_not_use_them(caplog):
    caplog.set_level("INFO")
    request = request_from_flags(["--learner.shrink", 0.5])
    request.report()
    assert "does not use these settings: learner.shrink" in caplog.text
    assert "learner" not in request.settings.as_layer()


def test_a_study_can_vary_the_learner_beside_its_settings():
    def values_by_combination(grid, *flags):
        plan = plan_study("study", grid, 1, lambda agent: read_run_spec(flags, agent))
        return [request.settings.as_layer().get("learner") for request in plan.requests.values()]

    with_ppo = values_by_combination({"run.learner": ["ppo", LEARNER]}, "--learner.noise", "0.5")
    assert with_ppo == [None, {"shrink": 0.999, "noise": 0.5}]
    varied = values_by_combination({"run.learner": [LEARNER], "learner.noise": ["1", "2"]})
    assert [values["noise"] for values in varied] == [1, 2]
    with pytest.raises(UserError, match=r"Did you mean 'learner\.noise'"):
        values_by_combination({"learner.nois": ["1", "2"]}, "--learner", LEARNER)


@pytest.mark.slow
def test_the_guides_study_trains_each_value(succeeds):
    succeeds(*guide_commands()[1], *SMALL, "-j", 1)
    quiet, noisy = (Path(f"runs/noise/noise={noise},seed=1") for noise in (0.0, 0.01))
    assert not same_weights(final_weights(quiet), final_weights(noisy))
    assert read_run(noisy).history.stretches[-1].facts["learner.noise"] == 0.01


@pytest.mark.slow
def test_a_sweep_varies_them(succeeds):
    sweep = {"method": "grid", "metric": {"name": "losses/total"}, "parameters": {"learner.noise": {"values": [0, 1]}}}
    Path("config.yaml").write_text(yaml.dump({"sweep": sweep}))
    succeeds("train", "-m", "sweep", "-a", "swift", "-n", "search", "--learner", LEARNER, *SMALL)
    trials = sorted(Path("runs/search").glob("trial_*/"))
    assert {yaml.safe_load((trial / "config.yaml").read_text())["learner"]["noise"] for trial in trials} == {0, 1}
    assert all(read_metrics(trial) for trial in trials)
