"""One step down a gradient: summed over the ranks, clipped, and taken by Adam or Muon."""

from typing import Any

import torch
from torch import Tensor, nn

from agent_zoo.core.players.actor import Actor
from reinforcement_learning.algorithms.muon import Muon
from reinforcement_learning.hardware.ranks import Ranks
from reinforcement_learning.settings import TrainSettings


class Optimizer:
    """A gradient is one flat tensor, so the ranks sum it in one call, between two CUDA graphs."""

    def __init__(self, actor: Actor, settings: TrainSettings, ranks: Ranks, network: nn.Module | None = None) -> None:
        """It trains the actor's network, unless it is given another on the same device."""
        network = actor.network if network is None else network
        self._ranks, self._max_norm, parameters = ranks, settings.max_grad_norm, list(network.parameters())
        self._trained = [parameter for parameter in parameters if parameter.requires_grad]
        ranks.broadcast_weights(network)
        # A graph would keep a plain number for good.
        self._rate = torch.zeros((), device=actor.device) if actor.device.type == "cuda" else None
        matrices = [p for p in parameters if settings.optimizer == "muon" and p.ndim > 1]
        others = [p for p in parameters if not matrices or p.ndim <= 1]
        adam = torch.optim.Adam(others, settings.learning_rate, eps=1e-5, fused=True, capturable=self._rate is not None)
        self._parts: dict[str, torch.optim.Optimizer] = {"optimizer": adam}
        if matrices:
            self._parts["muon"] = Muon(matrices, settings.learning_rate)
        self._decay = settings.weight_decay
        self._decaying = [p for p in self._trained if self._decay and p.ndim > 1]
        self._step = actor.graphed(self._optimizer_step)

    def set_rate(self, learning_rate: float) -> None:
        for part in self._parts.values():
            part.param_groups[0]["lr"] = learning_rate if self._rate is None else self._rate.fill_(learning_rate)

    def gradient_of(self, loss: Tensor) -> Tensor:
        gradients = torch.autograd.grad(loss, self._trained, materialize_grads=True)
        return torch.cat([gradient.flatten() for gradient in gradients])

    def step(self, gradient: Tensor) -> Tensor:
        """`gradient` is this rank's share. Returns the norm of the whole, before clipping."""
        return self._step(self._ranks.all_reduce_sum(gradient))

    def _optimizer_step(self, gradient: Tensor) -> Tensor:
        for parameter, part in zip(self._trained, gradient.split([p.numel() for p in self._trained]), strict=True):
            parameter.grad = part.view_as(parameter)
        norm = torch.nn.utils.clip_grad_norm_(self._trained, self._max_norm)
        for weight in self._decaying:
            weight.detach().mul_(1 - self._decay * self._parts["optimizer"].param_groups[0]["lr"])
        for optimizer in self._parts.values():
            optimizer.step()
        return norm

    def state_dict(self) -> dict[str, Any]:
        """Only the moments: the rest follows from the settings, and differs between versions of torch."""
        return {name: {"state": part.state_dict()["state"]} for name, part in self._parts.items()}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        if ("muon" in state) == ("muon" in self._parts):  # after a change of optimizer they start from zero
            for name, part in self._parts.items():
                part.load_state_dict(part.state_dict() | {"state": state[name]["state"]})
