import pytest
import torch

from reinforcement_learning.hardware.ranks import SINGLE_PROCESS
from reinforcement_learning.optimizer import Optimizer
from reinforcement_learning.settings import TrainSettings
from tests.helpers import make_actor, make_policy


@pytest.mark.parametrize("name", ["adam", "muon"])
@pytest.mark.parametrize("decay", [0, 0.5])
def test_weight_decay_shrinks_the_matrices_alone_at_the_current_rate(name, decay):
    actor = make_actor(make_policy("swift"))
    optimizer = Optimizer(actor, TrainSettings(optimizer=name, weight_decay=decay), SINGLE_PROCESS)
    old_weights = [parameter.detach().clone() for parameter in actor.network.parameters()]

    optimizer.set_rate(0.2)
    optimizer.step(torch.zeros(sum(map(torch.numel, old_weights))))

    for old, new in zip(old_weights, actor.network.parameters(), strict=True):
        factor = 1 - 0.2 * decay if old.ndim > 1 else 1
        torch.testing.assert_close(new.detach(), old * factor)
