import math

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from reinforcement_learning.losses import PPOTargets, advantages, ppo_losses
from reinforcement_learning.settings import TrainSettings


def test_advantages_by_hand():
    # A life of two steps that ends in death, then one step that is cut off with a next value of 4.
    reward, value, next_value = torch.tensor([[1.0, -1, 2], [0.5, 2, 1], [2, 0, 4]])
    result = advantages(reward, value, next_value, torch.tensor([True, False, False]), 0.5, 0.5)
    assert result.tolist() == [1.5 + 0.25 * -3, -3, 3]


@given(st.lists(st.tuples(st.floats(-1, 1), st.floats(-5, 5)), min_size=1, max_size=20), st.floats(0, 1))
def test_with_lambda_one_the_target_is_the_discounted_return(steps, gamma):
    reward, value = np.array(steps).T.copy()
    continues = np.arange(len(steps)) < len(steps) - 1
    target = (
        advantages(*map(torch.tensor, (reward, value, np.append(value[1:], 0), continues)), gamma, 1.0)[0].item()
        + value[0]
    )
    assert target == pytest.approx(sum(r * gamma**t for t, r in enumerate(reward)), abs=1e-5)


def _losses(padding=(), **settings):
    rows = [  # new log-prob, entropy, new value; weight, old log-prob, old value, advantage
        (math.log(1.5), 2, 1.0, 0.5, 0, 0, 2),
        (math.log(0.95), 4, 0.5, 0.5, 0, 1, -1),
        *padding,
    ]
    columns = torch.tensor(rows).T
    return ppo_losses(*columns[:3], PPOTargets(*columns[3:]), TrainSettings(**settings))


def test_losses_by_hand():
    losses = _losses(norm_adv=False, clip_vloss=False)
    policy, value = -(2 * 1.1 - 0.95) / 2, (1 + 0.25) / 4
    kl = (0.5 - math.log(1.5) - 0.05 - math.log(0.95)) / 2
    assert [x.item() for x in losses] == pytest.approx(
        [policy + 0.5 * value - 0.03, policy, value, 3, kl, 0.5], abs=1e-6
    )


def test_clipped_values_and_normalized_advantages_by_hand():
    losses = _losses()
    assert losses.policy_loss.item() == pytest.approx(-(1.1 - 0.95) / 2, abs=1e-6)
    assert losses.value_loss.item() == pytest.approx((1.9**2 + 0.9**2) / 4)


def test_padding_counts_for_nothing():
    torch.testing.assert_close(_losses([(500, 9, 9, 0, -9, 9, 9)]), _losses())
