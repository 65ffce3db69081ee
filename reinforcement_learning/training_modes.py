"""Training a network whose layers have a training mode, as dropout and batch norm do.

A policy plays in evaluation mode. It also learns in that mode, because PPO's ratio compares the probability that the
learner gives an action with the one with which it was played. In training mode, the two would differ before any step
was taken: by another dropout mask, or by the statistics of another batch, with its padding.

Training mode is used where no such comparison is made. Layers that add noise are in it for supervised losses, and
layers that keep statistics are in it for a pass of their own after each update.
"""

import inspect
import logging
from collections.abc import Collection, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import replace
from types import CodeType

import numpy as np
import torch
from torch import nn
from torch.nn.modules.batchnorm import _BatchNorm, _NormBase
from torch.nn.modules.dropout import _DropoutNd

from agent_zoo.core.inputs.padding import bucket
from agent_zoo.core.players.actor import Actor
from agent_zoo.core.policies.policy import Policy
from nmmo_common.errors import UserError
from reinforcement_learning.hardware.ranks import Ranks
from reinforcement_learning.minibatches import gather_minibatch, minibatches
from reinforcement_learning.settings import TrainSettings
from reinforcement_learning.trajectories import Trajectories

log = logging.getLogger(__name__)


class TrainingModes:
    """The layers of a policy's network that have a training mode, and the switching of their modes.

    A layer that its network put in evaluation mode when it was built is left out, and so stays in that mode.

    Attributes:
        noise_layers: Those that store nothing but weights, such as dropout, by the name that messages give them.
        statistics_layers: Those that store more, such as batch norm.
    """

    def __init__(self, policy: Policy) -> None:
        self._network = policy.network
        self.noise_layers: dict[str, nn.Module] = {}
        self.statistics_layers: dict[str, nn.Module] = {}
        self._recurrent_layers: dict[str, nn.RNNBase] = {}

        for path, layer in self._network.named_modules():
            name = _describe(self._network, path, layer)
            if isinstance(layer, nn.RNNBase):
                self._recurrent_layers[name] = layer
            elif isinstance(layer, _BatchNorm) and not layer.track_running_stats:
                raise UserError(
                    f"{name} normalizes by its batch, so an agent's actions would depend on the other agents in it "
                    "and on the padding. Give it track_running_stats=True, or use LayerNorm."
                )
            elif _has_training_mode(layer) and path not in policy.frozen_layers:
                layers = self.statistics_layers if _stores_statistics(layer) else self.noise_layers
                layers[name] = layer

    def report(self) -> None:
        """Say how each of these layers is treated, since its author may expect it to learn in training mode."""
        for name in self.noise_layers:
            log.warning(
                "%s stays in evaluation mode, so that the policy which learns is the one that played. "
                "It is in training mode only in auxiliary losses and with --learner imitate.",
                name,
            )
        for name in self.statistics_layers:
            log.info("%s plays and learns in evaluation mode, and its statistics are renewed after each update.", name)
        for name, layer in self._recurrent_layers.items():
            if layer.dropout:
                log.warning("The dropout of %s has no effect, since a policy plays and learns without it.", name)

    def reset(self) -> None:
        """Put the network in the mode in which it plays and learns."""
        self._network.eval()
        # cuDNN gives a recurrent layer no gradient in evaluation mode. Without dropout, its two modes agree.
        for layer in self._recurrent_layers.values():
            layer.dropout = 0.0
            layer.train()

    def with_noise(self) -> AbstractContextManager[None]:
        """Return a context in which the layers that add noise are in training mode."""
        return _in_training_mode(self.noise_layers.values())

    @torch.no_grad()
    def renew_statistics(
        self, actor: Actor, trajectories: Trajectories, settings: TrainSettings, ranks: Ranks, seed: int
    ) -> None:
        """Show a rollout to the layers that keep statistics, a minibatch at a time. Every rank must call this."""
        if not self.statistics_layers:
            return
        no_columns = trajectories.reward[:, None][:, :0]
        with _in_training_mode(self.statistics_layers.values()):
            for chosen in minibatches(trajectories, settings.batch_rows, np.random.default_rng(seed), ranks):
                if not len(chosen):  # This rank has fewer sequences than another.
                    continue
                trimmed, kept = _trimmed_to_need_no_padding(trajectories, chosen, actor.device)
                minibatch = gather_minibatch(trimmed, kept, no_columns, settings)
                actor.run(minibatch.inputs, minibatch.states, minibatch.sequences)
        # The ranks must go on with one policy, so all take the leader's statistics.
        ranks.broadcast_weights(self._network)


@contextmanager
def _in_training_mode(layers: Collection[nn.Module]) -> Iterator[None]:
    """Put some layers in training mode while the block runs, without the layers inside them."""
    earlier_modes = [layer.training for layer in layers]
    for layer in layers:
        layer.training = True
    try:
        yield
    finally:
        for layer, mode in zip(layers, earlier_modes, strict=True):
            layer.training = mode


def _trimmed_to_need_no_padding(
    trajectories: Trajectories, chosen: np.ndarray, device: torch.device
) -> tuple[Trajectories, np.ndarray]:
    """Drop the last steps of the `chosen` sequences, until their number is one that a batch has without padding.

    Returns:
        The trajectories with the shorter sequences, and those of `chosen` that have steps left. A minibatch that is
        smaller than the smallest batch is left as it is.
    """
    lengths = trajectories.sequence_lengths.copy()
    ends = lengths[chosen].cumsum()
    total = int(ends[-1])
    num_kept = next((size for size in range(total, 0, -1) if bucket(size, device) == size), total)
    lengths[chosen] = np.diff(ends.clip(max=num_kept), prepend=0)
    return replace(trajectories, sequence_lengths=lengths), chosen[lengths[chosen] > 0]


def _describe(network: nn.Module, path: str, layer: nn.Module) -> str:
    """Return a layer's name for messages, such as "Scout.drop (Dropout)"."""
    network_name = type(network).__name__
    return f"{network_name}.{path} ({type(layer).__name__})" if path else network_name


def _has_training_mode(layer: nn.Module) -> bool:
    """Return whether a layer's own output may depend on its mode. For a user's class, that is read from its code."""
    if isinstance(layer, _DropoutNd):
        return layer.p > 0
    if isinstance(layer, _NormBase):
        return layer.track_running_stats
    if isinstance(layer, nn.MultiheadAttention):
        return layer.dropout > 0
    if type(layer) in (nn.TransformerEncoder, nn.TransformerEncoderLayer):
        return False  # They read their mode only to choose a faster kernel. Their dropout is in layers of its own.

    classes = [base for base in type(layer).__mro__ if base not in nn.Module.__mro__]
    methods = [inspect.unwrap(value) for base in classes for value in vars(base).values() if inspect.isfunction(value)]
    return any(_names_training(method.__code__) for method in methods if inspect.isfunction(method))


def _names_training(code: CodeType) -> bool:
    """Return whether a function, or one that is defined inside it, has an attribute called `training` in its code."""
    inner_functions = (constant for constant in code.co_consts if isinstance(constant, CodeType))
    return "training" in code.co_names or any(map(_names_training, inner_functions))


def _stores_statistics(layer: nn.Module) -> bool:
    """Return whether a layer has tensors that the optimizer does not change, and that it may change itself."""
    has_buffers = next(layer.buffers(), None) is not None
    return has_buffers or not all(parameter.requires_grad for parameter in layer.parameters())
