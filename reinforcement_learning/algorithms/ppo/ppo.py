"""Proximal policy optimization with a recurrent network.

Schulman et al., 2017, "Proximal Policy Optimization Algorithms". `PPO.update` is the inner part of the paper's
Algorithm 1, and the methods after it are its steps, in the order in which they run. The formulas are in
reinforcement_learning/losses.py.
"""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import Tensor

from agent_zoo.core.actions.slots import Slots
from agent_zoo.core.players.actor import Actor
from agent_zoo.network import ModelOutput, Transitions
from nmmo_common.compute.graphs import prefetched
from nmmo_common.compute.tensors import CPU
from reinforcement_learning.algorithms.ppo.auxiliary_losses import AuxiliaryLosses
from reinforcement_learning.algorithms.ppo.shards import MinibatchShard, describe_shards
from reinforcement_learning.hardware.ranks import SINGLE_PROCESS, Ranks
from reinforcement_learning.learner import UpdateResult
from reinforcement_learning.losses import PPOLosses, PPOTargets, advantages, ppo_losses
from reinforcement_learning.minibatches import Minibatch, gather_minibatch, gather_next_steps, minibatches, steps_of
from reinforcement_learning.optimizer import Optimizer
from reinforcement_learning.settings import TrainSettings
from reinforcement_learning.training_modes import TrainingModes
from reinforcement_learning.trajectories import Trajectories


class PPO:
    """The PPO learner.

    A variant overrides one step: `targets` for other advantages, as MAPPO does, or `losses` for another objective, as
    distillation does.
    """

    def __init__(self, actor: Actor, settings: TrainSettings, seed: int, ranks: Ranks = SINGLE_PROCESS) -> None:
        self._actor = actor
        self._settings = settings
        self._ranks = ranks
        self._optimizer = Optimizer(actor, settings, ranks)
        self._rng = np.random.default_rng(seed)
        self._auxiliary_losses = AuxiliaryLosses(actor.network)
        self._modes = TrainingModes(actor.policy)
        # On a GPU, a minibatch's forward and backward passes are replayed as one CUDA graph.
        self.losses_and_gradient = actor.graphed(self._losses_and_gradient)
        self._loss_names: tuple[str, ...] = PPOLosses._fields  # in the order of `losses_and_gradient`

    def update(
        self, trajectories: Trajectories, learning_rate: float, on_progress: Callable[[float], None]
    ) -> UpdateResult:
        """Optimize the policy and the value on one rollout. The result's losses are means over all the minibatches."""
        settings = self._settings
        self._optimizer.set_rate(learning_rate)

        # The advantages are estimated once, from the values that were recorded during play.
        targets = self.targets(trajectories)
        gather = functools.partial(self.gather, trajectories, torch.stack(targets, dim=1))

        epoch_metrics = []
        for epoch in range(settings.update_epochs):
            shards = self.shuffle(trajectories, targets.advantage)
            minibatch_metrics = []
            for index, (minibatch, statistics) in enumerate(prefetched(gather, shards, self._actor.device)):
                on_progress((epoch + index / len(shards)) / settings.update_epochs)
                losses, gradient = self.losses_and_gradient(minibatch, statistics)
                grad_norm = self._optimizer.step(gradient)
                # They stay on the device, since reading them here would make the host wait for the GPU.
                minibatch_metrics.append(torch.cat([losses, grad_norm[None]]))
            epoch_metrics.append(self._mean_over_epoch(minibatch_metrics))

            # Stop early once the policy has moved too far from the one that collected the rollout.
            if settings.target_kl is not None and epoch_metrics[-1]["approx_kl"] > settings.target_kl:
                break

        metrics = {name: float(np.mean([epoch[name] for epoch in epoch_metrics])) for name in epoch_metrics[0]}
        metrics["epochs"] = len(epoch_metrics)
        metrics["explained_variance"] = self._explained_variance(targets)
        return UpdateResult(metrics, targets.advantage.abs())

    def targets(self, trajectories: Trajectories) -> PPOTargets:
        """Return the old log-probability, the old value and the advantage of every step, each with a weight of 1."""
        advantage = advantages(
            trajectories.reward,
            trajectories.value,
            trajectories.next_value,
            continues=~(trajectories.terminated | trajectories.truncated),
            gamma=self._settings.gamma,
            lam=self._settings.gae_lambda,
        )
        return PPOTargets(torch.ones_like(advantage), trajectories.log_prob, trajectories.value, advantage)

    def shuffle(self, trajectories: Trajectories, advantage: Tensor) -> list[MinibatchShard]:
        """Deal the rollout's sequences into the minibatches of one epoch, and return this rank's shard of each."""
        dealt = minibatches(trajectories, self._settings.batch_rows, self._rng, self._ranks)
        return describe_shards(trajectories, dealt, advantage, self._ranks)

    def gather(self, trajectories: Trajectories, targets: Tensor, shard: MinibatchShard) -> tuple[Minibatch, Tensor]:
        """Return a shard's steps and its statistics, on the network's device.

        Args:
            trajectories: The rollout.
            targets: [steps of the rollout, 4] The fields of `PPOTargets` side by side.
            shard: The sequences to fetch.
        """
        minibatch = gather_minibatch(trajectories, shard.sequences, targets, self._settings)
        if self._actor.network.has_auxiliary_losses:
            steps = steps_of(trajectories, shard.sequences)
            next_steps = gather_next_steps(trajectories, steps, self.actions(trajectories, steps))
            minibatch = minibatch._replace(next_steps=next_steps)
        return minibatch, shard.statistics(self._actor.device)

    def _losses_and_gradient(self, minibatch: Minibatch, statistics: Tensor) -> tuple[Tensor, Tensor]:
        """Return this rank's terms of a minibatch's losses, stacked, and of the gradient of their total.

        This runs as a CUDA graph, so nothing in it may read a tensor's values on the host.
        """
        step_weight, moments = MinibatchShard.read_statistics(statistics)
        is_real = minibatch.inputs.seat != 0
        old = PPOTargets(*minibatch.columns.T.contiguous())._replace(weight=is_real * step_weight)

        output = self.unroll(minibatch)
        losses = self.losses(output, minibatch, old, moments)

        if minibatch.next_steps is not None:
            transitions = Transitions(minibatch.inputs, output, *minibatch.next_steps)
            device_type = self._actor.device.type
            precision = torch.autocast(
                device_type, dtype=torch.bfloat16, enabled=self._settings.bf16, cache_enabled=False
            )
            with precision, self._modes.with_noise():
                auxiliary_total, auxiliary_means = self._auxiliary_losses(transitions, old.weight)
            losses |= auxiliary_means
            losses["total"] = losses["total"] + auxiliary_total

        self._loss_names = tuple(losses)
        return torch.stack(list(losses.values())).detach(), self._optimizer.gradient_of(losses["total"])

    def unroll(self, minibatch: Minibatch) -> ModelOutput:
        """Run the network over each sequence, from the recurrent state that was stored during play."""
        return self._actor.run(minibatch.inputs, minibatch.states, minibatch.sequences)

    def losses(
        self, output: ModelOutput, minibatch: Minibatch, old: PPOTargets, moments: Tensor | None
    ) -> dict[str, Tensor]:
        """Return a minibatch's losses by name. All of them are logged, and the one called "total" is minimized."""
        log_prob, entropy = output.choices.evaluate(minibatch.slots.long())
        return ppo_losses(log_prob, entropy, output.value, old, self._settings, moments)._asdict()

    def actions(self, trajectories: Trajectories, steps: Tensor) -> Tensor:
        """Return the actions of some steps as nmmo's options, [steps, heads], for a model's auxiliary losses."""
        agents = trajectories.inputs.agents.take(trajectories.observation[steps])
        return Slots(agents, CPU).to_actions(trajectories.slots[steps])

    def _mean_over_epoch(self, minibatch_metrics: list[Tensor]) -> dict[str, float]:
        """Return the means of an epoch's losses and gradient norms, by name."""
        own_means = torch.stack(minibatch_metrics).mean(0).tolist()
        # The ranks' losses are terms of one sum, but every rank has measured the same gradient norm.
        *losses, grad_norm = np.sum(self._ranks.all_gather(own_means), axis=0).tolist()
        return dict(zip(self._loss_names, losses, strict=True), grad_norm=grad_norm / self._ranks.count)

    def _explained_variance(self, targets: PPOTargets) -> float:
        """Return how much of the returns' variance the old values explain: 1 is all of it, and 0 is none."""
        # It is computed on the network's device, so that its rounding does not depend on where the worlds are.
        value = targets.value.to(self._actor.device)
        advantage = targets.advantage.to(self._actor.device)
        variance_of_returns = float((value + advantage).var(correction=0))
        explained = 1 - float(advantage.var(correction=0)) / variance_of_returns if variance_of_returns else 0.0
        return float(np.mean(self._ranks.all_gather(explained)))

    def state_dict(self) -> dict[str, Any]:
        return self._optimizer.state_dict()

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self._optimizer.load_state_dict(state)

    def rank_state_dict(self) -> dict[str, Any]:
        return {"shuffling": self._rng.bit_generator.state}

    def load_rank_state_dict(self, state: dict[str, Any]) -> None:
        self._rng.bit_generator.state = state["shuffling"]
