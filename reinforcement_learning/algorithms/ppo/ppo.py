"""PPO's update: advantages, and then epochs of shuffled minibatches of sequences."""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from agent_zoo.core.actions.slots import Slots
from agent_zoo.core.players.actor import Actor
from agent_zoo.network import ModelOutput, Transitions
from nmmo_common.compute.graphs import prefetched
from nmmo_common.compute.tensors import CPU
from reinforcement_learning.algorithms.ppo.auxiliary_losses import AuxiliaryLosses
from reinforcement_learning.hardware.ranks import SINGLE_PROCESS, Ranks
from reinforcement_learning.learner import UpdateResult
from reinforcement_learning.losses import PPOLosses, PPOTargets, advantages, ppo_losses
from reinforcement_learning.minibatches import Minibatch, gather_minibatch, gather_next_steps, minibatches, steps_of
from reinforcement_learning.optimizer import Optimizer
from reinforcement_learning.settings import TrainSettings
from reinforcement_learning.trajectories import Trajectories


class MinibatchShard(NamedTuple):
    """One rank's sequences of a minibatch, and what it must know of the whole."""

    chosen: np.ndarray
    steps: int
    moments: tuple[float, float] | None  # the mean and deviation of the advantages, if other ranks hold some

    @property
    def taken(self) -> np.ndarray:
        """With nothing to learn from, a rank still has to take part, so it takes one sequence at a weight of 0."""
        return self.chosen if len(self.chosen) else np.zeros(1, int)


class PPO:
    def __init__(self, actor: Actor, settings: TrainSettings, seed: int, ranks: Ranks = SINGLE_PROCESS) -> None:
        self._actor, self._settings, self._ranks = actor, settings, ranks
        self._optimizer, self._rng = Optimizer(actor, settings, ranks), np.random.default_rng(seed)
        self._names: tuple[str, ...] = PPOLosses._fields  # of what `losses_and_gradient` stacks
        self._auxiliary = AuxiliaryLosses(actor.network)
        self.losses_and_gradient = actor.graphed(self._losses_and_gradient)

    def update(
        self, trajectories: Trajectories, learning_rate: float, on_progress: Callable[[float], None]
    ) -> UpdateResult:
        """The losses are means over all the minibatches."""
        settings, targets = self._settings, self.targets(trajectories)
        self._optimizer.set_rate(learning_rate)
        gather, epochs = functools.partial(self.gather, trajectories, torch.stack(targets, 1)), []
        for epoch in range(settings.update_epochs):
            shares, results = self.shares(trajectories, targets.advantage), []
            for done, inputs in enumerate(prefetched(gather, shares, self._actor.device)):
                on_progress((epoch + done / len(shares)) / settings.update_epochs)
                losses, gradient = self.losses_and_gradient(*inputs)
                results.append(torch.cat([losses, self._optimizer.step(gradient)[None]]))
            *means, grad_norm = np.sum(self._ranks.all_gather(torch.stack(results).mean(0).tolist()), axis=0).tolist()
            epochs.append(dict(zip(self._names, means, strict=True), grad_norm=grad_norm / self._ranks.count))
            if settings.target_kl is not None and epochs[-1]["approx_kl"] > settings.target_kl:
                break
        figures = {name: float(np.mean([epoch[name] for epoch in epochs])) for name in epochs[0]}
        explained = float(np.mean(self._ranks.all_gather(_explained_variance(targets, self._actor.device))))
        return UpdateResult(figures | {"epochs": len(epochs), "explained_variance": explained}, targets.advantage.abs())

    def targets(self, trajectories: Trajectories) -> PPOTargets:
        """For every step, each with a weight of 1."""
        t, settings = trajectories, self._settings
        continues = ~(t.terminated | t.truncated)
        advantage = advantages(t.reward, t.value, t.next_value, continues, settings.gamma, settings.gae_lambda)
        return PPOTargets(torch.ones_like(advantage), t.log_prob, t.value, advantage)

    def shares(self, trajectories: Trajectories, advantage: Tensor) -> list[MinibatchShard]:
        """This rank's, of each minibatch of an epoch."""
        dealt = minibatches(trajectories, self._settings.batch_rows, self._rng, self._ranks)
        if self._ranks.count == 1:
            return [MinibatchShard(chosen, int(trajectories.sequence_lengths[chosen].sum()), None) for chosen in dealt]
        powers = advantage.double().cpu().numpy() ** np.arange(3)[:, None]
        by_sequence = np.add.reduceat(powers, trajectories.sequence_starts, axis=1)
        sums = np.sum(self._ranks.all_gather([by_sequence[:, chosen].sum(axis=1) for chosen in dealt]), axis=0)
        return [
            MinibatchShard(chosen, int(steps), (total / steps, max(squares / steps - (total / steps) ** 2, 0) ** 0.5))
            for chosen, (steps, total, squares) in zip(dealt, sums.tolist(), strict=True)
        ]

    def gather(self, trajectories: Trajectories, targets: Tensor, share: MinibatchShard) -> tuple[Minibatch, Tensor]:
        """Also gives each step's weight, followed by the moments if there are any."""
        weight = 1 / share.steps if len(share.chosen) else 0.0
        minibatch = gather_minibatch(trajectories, share.taken, targets, self._settings)
        if self._actor.network.has_auxiliary_losses:
            steps = steps_of(trajectories, share.taken)
            minibatch = minibatch._replace(
                sequel=gather_next_steps(trajectories, steps, self.actions(trajectories, steps))
            )
        return minibatch, torch.tensor([weight, *(share.moments or ())], device=self._actor.device)

    def actions(self, trajectories: Trajectories, steps: Tensor) -> Tensor:
        """What was played, as nmmo's options."""
        agents = trajectories.inputs.agents.take(trajectories.observation[steps])
        return Slots(agents, CPU).to_actions(trajectories.slots[steps])

    def losses(
        self, output: ModelOutput, minibatch: Minibatch, old: PPOTargets, moments: Tensor | None
    ) -> dict[str, Tensor]:
        """All are logged, and "total" is lowered."""
        log_prob, entropy = output.choices.evaluate(minibatch.slots.long())
        return ppo_losses(log_prob, entropy, output.value, old, self._settings, moments)._asdict()

    def _losses_and_gradient(self, minibatch: Minibatch, whole: Tensor) -> tuple[Tensor, Tensor]:
        """This rank's share of each."""
        targets = PPOTargets(*minibatch.columns.T.contiguous())._replace(weight=(minibatch.inputs.seat != 0) * whole[0])
        moments = whole[1:] if len(whole) > 1 else None
        output = self._actor.run(minibatch.inputs, minibatch.states, minibatch.sequences)
        losses = self.losses(output, minibatch, targets, moments)
        if minibatch.sequel is not None:
            with torch.autocast(self._actor.device.type, torch.bfloat16, self._settings.bf16, False):
                total, means = self._auxiliary(Transitions(minibatch.inputs, output, *minibatch.sequel), targets.weight)
            losses |= means | {"total": losses["total"] + total}
        self._names = tuple(losses)
        return torch.stack([*losses.values()]).detach(), self._optimizer.gradient_of(losses["total"])

    def state_dict(self) -> dict[str, Any]:
        return self._optimizer.state_dict()

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self._optimizer.load_state_dict(state)

    def rank_state_dict(self) -> dict[str, Any]:
        return {"shuffling": self._rng.bit_generator.state}

    def load_rank_state_dict(self, state: dict[str, Any]) -> None:
        self._rng.bit_generator.state = state["shuffling"]


def _explained_variance(targets: PPOTargets, device: torch.device) -> float:
    """On the network's device, so that its rounding does not depend on where the worlds are."""
    value, advantage = targets.value.to(device), targets.advantage.to(device)
    spread = float((value + advantage).var(correction=0))
    return 1 - float(advantage.var(correction=0)) / spread if spread else 0.0
