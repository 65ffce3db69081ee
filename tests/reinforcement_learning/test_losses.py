"""Advantages and PPO's loss, against numbers that were worked out by hand."""

import math

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from reinforcement_learning.losses import PPOTargets, advantages, ppo_losses
from reinforcement_learning.settings import TrainSettings

# Each row is a step: the new log-probability, entropy and value, and then the fields of PPOTargets.
TWO_STEPS = [
    (math.log(1.5), 2, 1.0, 0.5, 0, 0, 2),
    (math.log(0.95), 4, 0.5, 0.5, 0, 1, -1),
]


def losses_of(steps, **settings):
    log_prob, entropy, value, *old = torch.tensor(steps).T
    return ppo_losses(log_prob, entropy, value, PPOTargets(*old), TrainSettings(**settings))


def test_advantages_stop_at_the_end_of_each_life():
    # A life of two steps that ends in death, and then one step that is cut off with a next value of 4
    advantage = advantages(
        reward=torch.tensor([1.0, -1, 2]),
        value=torch.tensor([0.5, 2, 1]),
        next_value=torch.tensor([2.0, 0, 4]),
        continues=torch.tensor([True, False, False]),
        gamma=0.5,
        lam=0.5,
    )
    assert advantage.tolist() == [1.5 + 0.25 * -3, -3, 3]


@given(st.lists(st.tuples(st.floats(-1, 1), st.floats(-5, 5)), min_size=1, max_size=20), st.floats(0, 1))
def test_with_lambda_one_the_target_is_the_discounted_return(steps, gamma):
    reward, value = np.array(steps).T.copy()
    next_value = np.append(value[1:], 0)
    continues = np.arange(len(steps)) < len(steps) - 1
    advantage = advantages(*map(torch.tensor, (reward, value, next_value, continues)), gamma, lam=1.0)

    discounted_return = sum(step_reward * gamma**time for time, step_reward in enumerate(reward))
    assert value[0] + advantage[0].item() == pytest.approx(discounted_return, abs=1e-5)


def test_each_term_of_the_loss_is_as_worked_out_by_hand():
    losses = losses_of(TWO_STEPS, norm_adv=False, clip_vloss=False)
    policy_loss = -(2 * 1.1 - 0.95) / 2
    value_loss = (1 + 0.25) / 4
    expected = {
        "total": policy_loss + 0.5 * value_loss - 0.01 * 3,
        "policy_loss": policy_loss,
        "value_loss": value_loss,
        "entropy": 3,
        "approx_kl": (0.5 - math.log(1.5) - 0.05 - math.log(0.95)) / 2,
        "clipfrac": 0.5,
    }
    assert {name: loss.item() for name, loss in losses._asdict().items()} == pytest.approx(expected, abs=1e-6)


def test_by_default_values_are_clipped_and_advantages_normalized():
    losses = losses_of(TWO_STEPS)
    assert losses.policy_loss.item() == pytest.approx(-(1.1 - 0.95) / 2, abs=1e-6)
    assert losses.value_loss.item() == pytest.approx((1.9**2 + 0.9**2) / 4)


def test_padding_counts_for_nothing():
    padding = (500, 9, 9, 0, -9, 9, 9)
    torch.testing.assert_close(losses_of([*TWO_STEPS, padding]), losses_of(TWO_STEPS))
