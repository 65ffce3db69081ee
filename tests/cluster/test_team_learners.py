import pytest
import torch

from tests.cluster.test_ranks import TORCHRUN
from tests.helpers import ONE_UPDATE, ROOT, assert_same_run, read_metrics, start
from tests.learning.test_team_runs import train

pytestmark = [pytest.mark.cluster, pytest.mark.loopback]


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
