from pathlib import Path

import pytest
import torch
import yaml

from tests.e2e.test_ranks import TORCHRUN
from tests.helpers import ONE_UPDATE, ROOT, TINY, assert_same_run, read_metrics, start
from tests.reinforcement_learning.test_team_runs import train

pytestmark = pytest.mark.cluster


@pytest.mark.loopback
@pytest.mark.parametrize("learner", ["qmix", "mappo"])
def test_two_ranks_continue_exactly(monkeypatch, learner):
    monkeypatch.setenv("GLOO_SOCKET_IFNAME", "lo")
    monkeypatch.setenv("PYTHONPATH", str(ROOT))
    for name, flags in (("whole", ()), ("pieces", ONE_UPDATE), ("pieces", ("--train.max-minutes", "~"))):
        with start("--", *train(name, learner, *flags), before=TORCHRUN) as process:
            output = process.stdout.read()
        assert process.returncode == 0, output
    # Only the leader's mixer or critic is saved, so this also shows that the other rank's was the same.
    assert_same_run("whole", "pieces")
    assert len(read_metrics("runs/whole")) > 1
    assert len(torch.load("runs/whole/trainer_state.pt")["other_ranks"]) == 1


def test_a_sweep_varies_a_learners_own_settings_and_judges_by_its_losses(succeeds):
    parameters = "{qmix.td_lambda: {values: [0.1, 0.9]}}"
    metric = "{name: losses/td_error}"
    Path("config.yaml").write_text(f"sweep: {{method: grid, metric: {metric}, parameters: {parameters}}}")
    succeeds(*train("search", "qmix", "-m", "sweep", "--train.tensorboard"))
    trials = sorted(Path("runs/search").glob("trial_*"))
    assert {yaml.safe_load((run / "config.yaml").read_text())["qmix"]["td_lambda"] for run in trials} == {0.1, 0.9}
    assert len({read_metrics(run)[0]["losses/total"] for run in trials}) == 2


def test_a_study_compares_learners_with_a_setting_that_one_does_not_use(succeeds):
    varied = "--vary", "run.learner=ppo,vdn", "--vary", "train.ent_coef=0.5"
    succeeds("study", "both", *varied, "--seeds", 1, "-a", "swift", *TINY, "--train.total-timesteps", 300)
    assert sorted("losses/td_error" in read_metrics(run)[0] for run in Path("runs/both").glob("*seed=1")) == [
        False,
        True,
    ]
