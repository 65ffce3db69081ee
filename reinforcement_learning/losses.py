"""Advantage estimation and PPO's loss, as pure functions.

References:
    Schulman et al., 2016, "High-Dimensional Continuous Control Using Generalized Advantage Estimation".
    Schulman et al., 2017, "Proximal Policy Optimization Algorithms".
"""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from nmmo_common.compute.device_functions import device_function
from nmmo_common.compute.kernels import Kernel
from nmmo_common.compute.tensors import launch_kernel
from reinforcement_learning.settings import TrainSettings

_MIN_STD = 1e-8  # Added to a standard deviation before dividing by it


class PPOTargets(NamedTuple):
    """What PPO holds fixed while it optimizes. Each tensor is [steps].

    Attributes:
        weight: Each step's weight in a mean. In a minibatch it is 0 for padding, and otherwise 1 / the number of real
            steps on all ranks together.
        log_prob: The action's log-probability under the policy that took it.
        value: The value estimate when the action was taken.
        advantage: The advantage estimate. The value's target is `value + advantage`.
    """

    weight: Tensor
    log_prob: Tensor
    value: Tensor
    advantage: Tensor


class PPOLosses(NamedTuple):
    """PPO's loss, its three terms and two diagnostics. Each is a scalar, and is logged under its field's name."""

    total: Tensor
    policy_loss: Tensor
    value_loss: Tensor
    entropy: Tensor
    approx_kl: Tensor  # an estimate of KL(old policy || new policy)
    clipfrac: Tensor  # the fraction of steps whose probability ratio is outside the clipping range


def advantages(
    reward: Tensor,
    value: Tensor,
    next_value: Tensor,
    continues: Tensor,
    gamma: float,
    lam: float,
    kernel_device: torch.device | None = None,
) -> Tensor:
    """Return generalized advantage estimates, GAE(gamma, lambda), of Schulman et al., 2016.

        delta[t] = reward[t] + gamma * next_value[t] - value[t]
        advantage[t] = delta[t] + gamma * lam * continues[t] * advantage[t + 1]

    Many lives lie end to end in the same tensors, each with its steps in order.

    Args:
        reward: [steps] The reward for each step.
        value: [steps] The value of the observation that was acted on.
        next_value: [steps] The value of the same agent's next observation, or 0 if the step terminated.
        continues: [steps] Whether the next row is the same life's next step. It must be False in the last row.
        gamma: The discount.
        lam: The lambda that trades bias for variance. 0 gives one-step TD errors, and 1 gives Monte Carlo returns
            minus `value`.
        kernel_device: Where to run the kernel that sums, by default where the tensors are. For tensors on the
            network's device, pass the actor's `sim_device`: a GPU may run a network and yet not run our kernels.

    Returns:
        [steps] The advantages, as float32 on the device of `value`.

    Example:
        ```python
        continues = ~(steps.terminated | steps.truncated)
        advantage = advantages(steps.reward, steps.value, steps.next_value, continues, gamma=0.99, lam=0.95)
        returns = steps.value + advantage
        ```
    """
    td_error = reward.double() + gamma * next_value.double() - value.double()
    td_error = td_error.to(kernel_device)
    continues = continues.to(kernel_device)
    advantage = torch.empty_like(td_error, dtype=torch.float32)
    launch_kernel(_DISCOUNT_BACK, advantage.device, len(advantage), td_error, continues, float(gamma * lam), advantage)
    return advantage.to(value.device)


@device_function
def discount_back(last: int, td_error: np.ndarray, continues: np.ndarray, decay: float, advantage: np.ndarray) -> None:
    """Sum the discounted TD errors of the life that ends at step `last`, walking back to its first step.

    The kernel calls this for every step, and it does nothing for those that end no life. So lives are summed in
    parallel, without a list of where they end.
    """
    if continues[last]:
        return
    step = last
    running_sum = 0.0
    while step == last or (step >= 0 and continues[step]):
        running_sum = td_error[step] + decay * running_sum
        advantage[step] = running_sum
        step -= 1


# A step is so little work that threads pay only for a very large batch.
_DISCOUNT_BACK = Kernel(discount_back, grain=1 << 20)


def weighted_mean(values: Tensor, weight: Tensor) -> Tensor:
    """Return the mean of `values` [steps] over the real steps, given the `weight` of `PPOTargets`."""
    return (values * weight).sum()


def normalize_advantages(advantage: Tensor, weight: Tensor, moments: Tensor | None = None) -> Tensor:
    """Return the advantages, shifted and scaled to a mean of 0 and a standard deviation of 1 over the minibatch.

    Args:
        advantage: [steps] The advantages.
        weight: [steps] Each step's weight in a mean.
        moments: [2] The mean and the standard deviation of the whole minibatch, if other ranks hold some of its steps.
    """
    if moments is not None:
        mean, std = moments
        return (advantage - mean) / (std + _MIN_STD)
    centred = advantage - weighted_mean(advantage, weight)
    std = weighted_mean(centred**2, weight).sqrt()
    return centred / (std + _MIN_STD)


def clipped_surrogate(ratio: Tensor, advantage: Tensor, clip_coef: float) -> Tensor:
    """Return PPO's objective for each step, which is to be maximized (Schulman et al., 2017, equation 7).

    Args:
        ratio: [steps] The action's probability under the new policy, divided by that under the old one.
        advantage: [steps] The advantages.
        clip_coef: The paper's epsilon. Moving the ratio further than this from 1 gains nothing.
    """
    unclipped = advantage * ratio
    clipped = advantage * ratio.clamp(1 - clip_coef, 1 + clip_coef)
    return torch.minimum(unclipped, clipped)


def squared_value_error(value: Tensor, old_value: Tensor, returns: Tensor, clip_coef: float | None) -> Tensor:
    """Return each step's squared error of the value estimate.

    Args:
        value: [steps] The new estimates.
        old_value: [steps] The estimates when the steps were played.
        returns: [steps] Their targets.
        clip_coef: Moving an estimate further than this from `old_value` gains nothing. None turns the clipping off.
    """
    unclipped = (value - returns) ** 2
    if clip_coef is None:
        return unclipped
    clipped_value = old_value + (value - old_value).clamp(-clip_coef, clip_coef)
    return torch.maximum(unclipped, (clipped_value - returns) ** 2)


def ppo_losses(
    log_prob: Tensor,
    entropy: Tensor,
    value: Tensor,
    old: PPOTargets,
    settings: TrainSettings,
    moments: Tensor | None = None,
) -> PPOLosses:
    """Return PPO's loss on one minibatch, which is the negative of equation 9 of Schulman et al., 2017.

    Args:
        log_prob: [steps] Each action's log-probability under the present weights, summed over the heads.
        entropy: [steps] The present policy's entropy, summed over the heads.
        value: [steps] The present value estimates.
        old: What was recorded for the same steps.
        settings: The coefficients and the clipping ranges.
        moments: [2] The mean and the standard deviation of the whole minibatch's advantages, if other ranks hold some
            of its steps.

    Returns:
        Means over the real steps. With several ranks, each rank's result is its part of the mean, and they add up.
    """
    weight = old.weight

    # The policy loss. Padding gets a ratio of 1, because an overflow there would survive its weight of 0 as NaN.
    advantage = normalize_advantages(old.advantage, weight, moments) if settings.norm_adv else old.advantage
    log_ratio = (log_prob - old.log_prob).where(weight > 0, 0.0)
    ratio = log_ratio.exp()
    policy_loss = -weighted_mean(clipped_surrogate(ratio, advantage, settings.clip_coef), weight)

    # The value loss
    returns = old.value + old.advantage
    value_clip_coef = settings.vf_clip_coef if settings.clip_vloss else None
    value_loss = 0.5 * weighted_mean(squared_value_error(value, old.value, returns, value_clip_coef), weight)

    # The entropy bonus
    mean_entropy = weighted_mean(entropy, weight)

    return PPOLosses(
        total=policy_loss + settings.vf_coef * value_loss - settings.ent_coef * mean_entropy,
        policy_loss=policy_loss,
        value_loss=value_loss,
        entropy=mean_entropy,
        # This estimator is unbiased and never negative (Schulman, 2020, "Approximating KL Divergence").
        approx_kl=weighted_mean(ratio - 1 - log_ratio, weight),
        clipfrac=weighted_mean((ratio - 1).abs() > settings.clip_coef, weight),
    )
