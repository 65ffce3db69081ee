"""One step down a gradient: summed over the ranks, clipped, and taken by Adam or Muon."""

from typing import Any

import torch
from torch import Tensor, nn

from agent_zoo.core.players.actor import Actor
from reinforcement_learning.algorithms.muon import Muon
from reinforcement_learning.hardware.devices import cpu_has_bf16
from reinforcement_learning.hardware.ranks import SINGLE_PROCESS, Ranks
from reinforcement_learning.settings import TrainSettings

_ADAM_EPSILON = 1e-5
_MIN_GRAD_NORM = 1e-6  # Added to the norm before dividing by it
_ADAM, _MUON = "optimizer", "muon"  # their keys in a saved state


class Optimizer:
    """The optimizer that the `train` settings describe, for one rank of a run.

    A gradient is one flat tensor. So the ranks can sum it in a single call, between the CUDA graph that computes it and
    the one that applies it. Building an optimizer gives every rank the leader's weights.

    Args:
        actor: The policy at play.
        settings: They give the kind of optimizer, the weight decay and the largest norm of a gradient.
        ranks: The processes that train together.
        network: What to train, if not the actor's network. It must be on the same device.

    Example:
        ```python
        optimizer = Optimizer(actor, settings, ranks)
        optimizer.set_rate(learning_rate)
        grad_norm = optimizer.step(optimizer.gradient_of(loss))
        ```
    """

    def __init__(self, actor: Actor, settings: TrainSettings, ranks: Ranks, network: nn.Module | None = None) -> None:
        if network is None:
            network = actor.network
        ranks.broadcast_weights(network)
        self._ranks = ranks
        self._max_grad_norm = settings.max_grad_norm
        self._weight_decay = settings.weight_decay

        parameters = list(network.parameters())
        self._trained = [parameter for parameter in parameters if parameter.requires_grad]
        self._decayed = [parameter for parameter in self._trained if parameter.ndim > 1 and settings.weight_decay]

        # On a GPU the learning rate is a tensor, because a CUDA graph would freeze a Python float when it is captured.
        is_on_gpu = actor.device.type == "cuda"
        self._rate_tensor = torch.zeros((), device=actor.device) if is_on_gpu else None
        self._optimizers = _make_optimizers(parameters, settings, ranks, capturable=is_on_gpu)
        self._apply_gradient = actor.graphed(self._clip_and_step)

    def set_rate(self, learning_rate: float) -> None:
        """Set the learning rate of the steps that follow."""
        rate = learning_rate if self._rate_tensor is None else self._rate_tensor.fill_(learning_rate)
        for optimizer in self._optimizers.values():
            optimizer.param_groups[0]["lr"] = rate

    def gradient_of(self, loss: Tensor) -> Tensor:
        """Return the gradient of a scalar `loss` as one flat tensor, with zeros for weights that it does not reach."""
        gradients = torch.autograd.grad(loss, self._trained, materialize_grads=True)
        return torch.cat([gradient.flatten() for gradient in gradients])

    def step(self, gradient: Tensor) -> Tensor:
        """Sum a gradient over the ranks, clip it, and take a step. Every rank must call this.

        Args:
            gradient: This rank's term of the sum, from `gradient_of`. It is overwritten.

        Returns:
            The norm of the summed gradient, before clipping.
        """
        return self._apply_gradient(self._ranks.all_reduce_sum(gradient))

    def _clip_and_step(self, gradient: Tensor) -> Tensor:
        grad_norm = gradient.dot(gradient).sqrt()
        gradient *= (self._max_grad_norm / (grad_norm + _MIN_GRAD_NORM)).clamp(max=1)
        pieces = gradient.split([parameter.numel() for parameter in self._trained])
        for parameter, piece in zip(self._trained, pieces, strict=True):
            parameter.grad = piece.view_as(parameter)

        # Decoupled weight decay, as in AdamW (Loshchilov and Hutter, 2019), for the matrices alone.
        learning_rate = self._optimizers[_ADAM].param_groups[0]["lr"]
        for weight in self._decayed:
            weight.detach().mul_(1 - self._weight_decay * learning_rate)

        for optimizer in self._optimizers.values():
            optimizer.step()
        return grad_norm

    def state_dict(self) -> dict[str, Any]:
        """Return the moments. The rest of torch's state follows from the settings, and differs between its versions."""
        return {name: {"state": optimizer.state_dict()["state"]} for name, optimizer in self._optimizers.items()}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        """Restore the moments. If they were saved by another kind of optimizer, they start from zero instead."""
        if (_MUON in state) != (_MUON in self._optimizers):
            return
        for name, optimizer in self._optimizers.items():
            optimizer.load_state_dict(optimizer.state_dict() | {"state": state[name]["state"]})


def _make_optimizers(
    parameters: list[nn.Parameter], settings: TrainSettings, ranks: Ranks, capturable: bool
) -> dict[str, torch.optim.Optimizer]:
    """Return Adam for all the parameters, or else Muon for the matrices and Adam for the rest."""

    def adam(own_parameters: list[nn.Parameter]) -> torch.optim.Adam:
        return torch.optim.Adam(
            own_parameters, lr=settings.learning_rate, eps=_ADAM_EPSILON, fused=True, capturable=capturable
        )

    matrices = [parameter for parameter in parameters if parameter.ndim > 1]
    if settings.optimizer != "muon" or not matrices:
        return {_ADAM: adam(parameters)}
    vectors = [parameter for parameter in parameters if parameter.ndim <= 1]
    # Between GPUs or nodes, sending Muon's steps could take longer than working them all out on each rank.
    sharing_ranks = ranks if ranks.are_local else SINGLE_PROCESS
    # A processor without instructions for bfloat16 emulates it, which would make Muon's step very slow.
    in_bf16 = settings.bf16 and matrices[0].is_cpu and cpu_has_bf16()
    muon = Muon(matrices, settings.learning_rate, sharing_ranks, in_bf16)
    return {_ADAM: adam(vectors), _MUON: muon}
