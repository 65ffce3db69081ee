"""Advantages and PPO's loss, as pure functions."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from nmmo_common.compute.device_functions import device_function
from nmmo_common.compute.kernels import Kernel
from nmmo_common.compute.tensors import launch_kernel
from reinforcement_learning.settings import TrainSettings


@device_function
def discount_back(last: int, td_error: np.ndarray, continues: np.ndarray, decay: float, out: np.ndarray) -> None:
    """Only a run's last step does anything: it walks back to the first."""
    if continues[last]:
        return
    step, later = last, 0.0
    while step == last or (step >= 0 and continues[step]):
        later = td_error[step] + decay * later
        out[step] = later
        step -= 1


_DISCOUNT_BACK = Kernel(discount_back, grain=1 << 20)


def advantages(
    reward: Tensor,
    value: Tensor,
    next_value: Tensor,
    continues: Tensor,
    gamma: float,
    lam: float,
    kernel_device: torch.device | None = None,
) -> Tensor:
    """Generalized advantage estimates. Every tensor is [steps], each life's steps together and in order.

    `next_value` is that of the agent's own next observation, or 0 if it died. `continues` says that
    the next step is the same life's, so it is False for the last.

    The sum runs as a kernel on `kernel_device`, which is by default where the tensors are. Pass the device of the
    frames for tensors that are on the network's: a GPU can run a network even where it cannot run our kernels.
    """
    td_error = reward.double() + gamma * next_value.double() - value.double()
    td_error = td_error.to(kernel_device)
    continues = continues.to(kernel_device)
    result = torch.empty_like(td_error, dtype=torch.float32)
    launch_kernel(_DISCOUNT_BACK, result.device, len(result), td_error, continues, float(gamma * lam), result)
    return result.to(value.device)


class PPOTargets(NamedTuple):
    """What was recorded for a minibatch. Each is [steps]."""

    weight: Tensor  # 1 / steps for a real step, counting every rank's, and 0 for padding
    log_prob: Tensor
    value: Tensor
    advantage: Tensor


class PPOLosses(NamedTuple):
    total: Tensor
    policy_loss: Tensor
    value_loss: Tensor
    entropy: Tensor
    approx_kl: Tensor
    clipfrac: Tensor


def ppo_losses(
    log_prob: Tensor,
    entropy: Tensor,
    value: Tensor,
    old: PPOTargets,
    settings: TrainSettings,
    moments: Tensor | None = None,
) -> PPOLosses:
    """Means over the real steps. The first three arguments are [steps].

    When these steps are one rank's part of a minibatch, `moments` are the mean and deviation of the whole's advantages.
    """

    def mean(values: Tensor) -> Tensor:
        return (values * old.weight).sum()

    advantage = old.advantage
    if settings.norm_adv and moments is not None:
        advantage = (advantage - moments[0]) / (moments[1] + 1e-8)
    elif settings.norm_adv:
        centred = advantage - mean(advantage)
        advantage = centred / (mean(centred**2).sqrt() + 1e-8)
    log_ratio = (log_prob - old.log_prob).where(old.weight > 0, 0.0)
    ratio, clip = log_ratio.exp(), settings.clip_coef
    policy_loss = -mean(torch.minimum(advantage * ratio, advantage * ratio.clamp(1 - clip, 1 + clip)))

    returns = old.value + old.advantage
    squared_error = (value - returns) ** 2
    if settings.clip_vloss:
        held = old.value + (value - old.value).clamp(-settings.vf_clip_coef, settings.vf_clip_coef)
        squared_error = torch.maximum(squared_error, (held - returns) ** 2)
    value_loss, entropy = 0.5 * mean(squared_error), mean(entropy)

    total = policy_loss + settings.vf_coef * value_loss - settings.ent_coef * entropy
    return PPOLosses(
        total, policy_loss, value_loss, entropy, mean(ratio - 1 - log_ratio), mean((ratio - 1).abs() > clip)
    )
