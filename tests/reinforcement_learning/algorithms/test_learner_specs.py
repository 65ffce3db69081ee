"""A learner declares itself in a spec, and nothing else in nmmo-lab has to know of it."""

import json
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from nmmo_common.errors import UserError
from nmmo_lab.cli.training_flags import request_from_flags
from nmmo_lab.experiments.sweeps.trials import check_metric
from reinforcement_learning.algorithms import learners
from tests.helpers import ONE_UPDATE, ROOT, read_metrics, train

# A whole built-in learner in one file. It shrinks the weights and learns nothing.
SHRINKING = '''
from nmmo_sim.settings import Number, Section
from reinforcement_learning.algorithms.spec import LearnerSpec


class ShrinkSettings(Section):
    """With --learner shrink: how the weights fade."""

    factor: Number = 0.5
    """What each update multiplies the weights by."""


class Shrink:
    def __init__(self, context):
        self.network = context.actor.network
        self.factor = context.own_settings.factor

    def update(self, trajectories, learning_rate, on_progress):
        for weight in self.network.parameters():
            weight.detach().mul_(self.factor)
        return {"factor": self.factor}, trajectories.value.abs()

    def state_dict(self):
        return {}

    def load_state_dict(self, state):
        pass

    rank_state_dict = state_dict
    load_rank_state_dict = load_state_dict


SPEC = LearnerSpec(name="shrink", build=Shrink, losses=["factor"], settings=ShrinkSettings)
'''

# The help and the config file's sections are made on import, so they are checked in a process of their own.
DESCRIBE = """
import contextlib, io, json, pathlib, sys
from reinforcement_learning.algorithms.learners import LEARNER_MODULES
LEARNER_MODULES.append("shrinking")

from nmmo_lab.cli import main
from nmmo_lab.config.files import read_config

printed = {}
for command in ("config", "train --help"):
    with contextlib.redirect_stdout(io.StringIO()) as output, contextlib.suppress(SystemExit):
        main(command.split())
    printed[command] = output.getvalue()
pathlib.Path("listed.yaml").write_text(printed["config"])
read_back = read_config(pathlib.Path("listed.yaml")).general["shrink"]
print(json.dumps(printed | {"read back": read_back, "heavy": sorted({"torch", "numba"} & set(sys.modules))}))
"""


def test_a_listed_learner_has_a_config_section_flags_and_help_without_torch():
    Path("shrinking.py").write_text(SHRINKING)
    script = f"import sys; sys.path.append({str(ROOT)!r})\n{DESCRIBE}"
    found = json.loads(subprocess.run([sys.executable, "-c", script], capture_output=True, check=True).stdout)

    help_text = " ".join(found["train --help"].split())
    assert "imitate, shrink, or your own" in help_text
    assert "--shrink.factor VALUE What each update multiplies the weights by. [0.5]" in help_text
    assert yaml.safe_load(found["config"])["shrink"] == {"factor": 0.5}
    assert float(found["read back"]["factor"]) == 0.5
    assert found["heavy"] == []


def test_a_listed_learner_trains_and_its_losses_can_be_swept(succeeds, monkeypatch):
    Path("shrinking.py").write_text(SHRINKING)
    monkeypatch.syspath_prepend(Path.cwd())
    monkeypatch.setattr(learners, "LEARNER_MODULES", [*learners.LEARNER_MODULES, "shrinking"])

    succeeds(*train("run", "-c", "heldout", "--learner", "shrink", "--shrink.factor", 0.25, *ONE_UPDATE))
    assert read_metrics("runs/run")[0]["losses/factor"] == 0.25
    assert yaml.safe_load(Path("runs/run/config.yaml").read_text())["shrink"] == {"factor": 0.25}

    settings = request_from_flags(["--learner", "shrink"]).settings
    check_metric("losses/factor", settings)
    with pytest.raises(UserError, match="do not log"):
        check_metric("losses/entropy", settings)


@pytest.mark.parametrize("name", learners.builtin_learners())
def test_a_spec_agrees_with_its_learner(trainer_with, name):
    spec = learners.find_learner(name)
    teacher = "--imitation.teacher random" if spec.needs_imitation_source else ""
    trainer = trainer_with(f"-a takeru -c heldout --learner {name} {teacher}")

    logged = {key.removeprefix("losses/") for key in trainer.update() if key.startswith("losses/")}
    assert logged == set(spec.losses)
    # A user's subclass has no spec, and inherits this instead.
    assert getattr(trainer.learner, "uses_teams", False) == spec.needs_teams
