"""The team learners on two ranks, in a sweep and in a study."""

from pathlib import Path

import pytest
import torch
import yaml

from tests.e2e.torchrun import succeeds_on_two_ranks
from tests.helpers import ONE_UPDATE, TINY, assert_same_run, read_metrics, train

pytestmark = pytest.mark.cluster


def train_on_the_hill(name, learner, *flags):
    game = ("--game", "king_of_the_hill", "--env.team-size", 4)
    opponents = ("--train.pool-kernel", "0,0,1", "--train.pool-yardsticks", "random")
    return train(name, "-a", "adept", "--learner", learner, *game, *opponents, *flags, steps=1200)


@pytest.mark.loopback
@pytest.mark.parametrize("learner", ["qmix", "mappo"])
def test_two_ranks_continue_exactly(learner):
    succeeds_on_two_ranks(*train_on_the_hill("whole", learner))
    succeeds_on_two_ranks(*train_on_the_hill("interrupted", learner, *ONE_UPDATE))
    succeeds_on_two_ranks(*train_on_the_hill("interrupted", learner, "--train.max-minutes", "~"))
    # Only the leader's mixer or critic is saved, so this also shows that the other rank's was the same.
    assert_same_run("whole", "interrupted")
    assert len(read_metrics("runs/whole")) > 1
    assert len(torch.load("runs/whole/trainer_state.pt")["other_ranks"]) == 1


def test_a_sweep_varies_a_learners_own_settings_and_judges_by_its_losses(succeeds):
    sweep = {
        "method": "grid",
        "metric": {"name": "losses/td_error"},
        "parameters": {"qmix.td_lambda": {"values": [0.1, 0.9]}},
    }
    Path("config.yaml").write_text(yaml.safe_dump({"sweep": sweep}))
    succeeds(*train_on_the_hill("search", "qmix", "-m", "sweep", "--train.tensorboard"))

    trials = list(Path("runs/search").glob("trial_*"))
    configs = [yaml.safe_load((trial / "config.yaml").read_text()) for trial in trials]
    assert {config["qmix"]["td_lambda"] for config in configs} == {0.1, 0.9}
    assert len({read_metrics(trial)[0]["losses/total"] for trial in trials}) == 2


def test_a_study_compares_learners_with_a_setting_that_one_does_not_use(succeeds):
    varied = ("--vary", "run.learner=ppo,vdn", "--vary", "train.ent_coef=0.5")
    succeeds("study", "both", *varied, "--seeds", 1, "-a", "swift", *TINY, "--train.total-timesteps", 300)
    logs_td_error = ["losses/td_error" in read_metrics(run)[0] for run in Path("runs/both").glob("*seed=1")]
    assert sorted(logs_td_error) == [False, True]
