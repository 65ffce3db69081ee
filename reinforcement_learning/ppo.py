"""PPO's update: epochs of shuffled minibatches of sequences."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from agent_zoo.actor import Actor
from agent_zoo.network import Sequences
from agent_zoo.transfer import bucket, pad_rows
from nmmo_sim.frame import spans
from reinforcement_learning.losses import Losses, Targets, ppo_losses
from reinforcement_learning.muon import Muon
from reinforcement_learning.ranks import ALONE, Ranks
from reinforcement_learning.rollout import Experience
from reinforcement_learning.settings import TrainSettings


def replay(
    learner: Actor,
    experience: Experience,
    chosen: np.ndarray,
    settings: TrainSettings,
    weight: float | None = None,
    through: Any = None,
) -> tuple[Tensor, Tensor, Tensor, Targets]:
    """Run the chosen sequences through the network again: log-probability, entropy, value, and the record."""
    sequence, time, steps = spans(experience.sequence_starts[chosen], experience.sequence_lengths[chosen])
    grid = np.zeros((settings.bptt_horizon, settings.batch_rows), np.int64)
    grid[time, sequence] = np.arange(len(steps))
    by_step = {
        "cell": time * settings.batch_rows + sequence,
        "slots": experience.slots[steps].astype(np.int64),
        "weight": np.full(len(steps), 1 / len(steps) if weight is None else weight, np.float32),
        "log_prob": experience.log_prob[steps],
        "value": experience.value[steps],
        "advantage": experience.advantage[steps],
    }
    size = bucket(len(steps), learner.device)
    extras = {name: pad_rows(array, size) for name, array in by_step.items()}
    extras |= {"grid": grid, "sequences": pad_rows(chosen, settings.batch_rows)}
    batch, _ = learner.gather(experience.frame.select(steps), extras)

    given = batch.extras
    state, sequences = experience.sequence_states[given["sequences"]], Sequences(given["grid"], given["cell"])
    output = learner.run(batch, state, sequences, through)
    log_prob, entropy = output.choices.evaluate(given["slots"])
    return log_prob, entropy, output.value, Targets(*(given[name] for name in Targets._fields))


def _optimizers(parameters: list[torch.nn.Parameter], settings: TrainSettings) -> dict[str, torch.optim.Optimizer]:
    matrices = [p for p in parameters if settings.optimizer == "muon" and p.ndim > 1]
    others = [p for p in parameters if not matrices or p.ndim <= 1]
    adam = torch.optim.Adam(others, settings.learning_rate, eps=1e-5, fused=True)
    return {"optimizer": adam} | ({"muon": Muon(matrices, settings.learning_rate)} if matrices else {})


class Part(NamedTuple):
    """One rank's sequences of a minibatch, and what it must know of the whole."""

    chosen: np.ndarray
    steps: int
    moments: tuple[float, float] | None


class PPO:
    def __init__(self, learner: Actor, settings: TrainSettings, seed: int, ranks: Ranks = ALONE) -> None:
        self._learner, self._settings, self._ranks = learner, settings, ranks
        self._synchronized = ranks.synchronized(learner.network)
        self._parameters = list(learner.network.parameters())
        self._optimizers = _optimizers(self._parameters, settings)
        self.rng = np.random.default_rng(seed)

    def update(
        self, experience: Experience, learning_rate: float, on_progress: Callable[[float], None]
    ) -> dict[str, float]:
        """Returns the means of the losses over all minibatches."""
        settings = self._settings
        for optimizer in self._optimizers.values():
            optimizer.param_groups[0]["lr"] = learning_rate
        epochs = []
        for epoch in range(settings.update_epochs):
            parts, results = self.deal(experience), []
            for done, part in enumerate(parts):
                on_progress((epoch + done / len(parts)) / settings.update_epochs)
                results.append(self._descend(experience, part))
            *losses, grad_norm = np.sum(self._ranks.from_all(torch.stack(results).mean(0).tolist()), axis=0).tolist()
            epochs.append(dict(zip(Losses._fields, losses, strict=True), grad_norm=grad_norm / self._ranks.count))
            if settings.target_kl is not None and epochs[-1]["approx_kl"] > settings.target_kl:
                break
        means = {name: float(np.mean([epoch[name] for epoch in epochs])) for name in epochs[0]}
        explained = float(np.mean(self._ranks.from_all(_explained_variance(experience))))
        return means | {"epochs": len(epochs), "explained_variance": explained}

    def deal(self, experience: Experience) -> list[Part]:
        """An epoch's minibatches. Every rank has as many, however few sequences it collected."""
        count = len(experience.sequence_starts)
        minibatches = math.ceil(max(self._ranks.from_all(count)) / self._settings.batch_rows)
        # Even sizes: a last minibatch of a few sequences would take as large a step on far less.
        dealt = np.array_split(self.rng.permutation(count), minibatches)
        powers = experience.advantage.astype(float) ** np.arange(3)[:, None]
        by_sequence = np.add.reduceat(powers, experience.sequence_starts, axis=1)
        own = np.array([by_sequence[:, chosen].sum(axis=1) for chosen in dealt])
        parts = []
        for chosen, (steps, total, squares) in zip(
            dealt, np.sum(self._ranks.from_all(own), axis=0).tolist(), strict=True
        ):
            moments = total / steps, max(squares / steps - (total / steps) ** 2, 0) ** 0.5
            parts.append(Part(chosen, int(steps), moments if self._ranks.count > 1 else None))
        return parts

    def backward(self, experience: Experience, part: Part) -> Losses:
        """Leaves the gradient of the whole minibatch. Returns this rank's share of its losses."""
        # With nothing to learn from, a rank still has to take part.
        chosen, weight = (part.chosen, 1 / part.steps) if len(part.chosen) else (np.zeros(1, int), 0.0)
        replayed = replay(self._learner, experience, chosen, self._settings, weight, self._synchronized)
        losses = ppo_losses(*replayed, self._settings, part.moments)
        self._learner.network.zero_grad()
        (losses.total * self._ranks.count).backward()  # the ranks' gradients are averaged
        return losses

    def _descend(self, experience: Experience, part: Part) -> Tensor:
        losses = self.backward(experience, part)
        grad_norm = torch.nn.utils.clip_grad_norm_(self._parameters, self._settings.max_grad_norm)
        for optimizer in self._optimizers.values():
            optimizer.step()
        return torch.stack([*losses, grad_norm]).detach()

    def state_dict(self) -> dict[str, Any]:
        return {name: optimizer.state_dict() for name, optimizer in self._optimizers.items()}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        # Only the moments: the rest follows from the settings, and differs between versions of torch.
        if ("muon" in state) == ("muon" in self._optimizers):  # after a change of optimizer they start from zero
            for name, optimizer in self._optimizers.items():
                optimizer.load_state_dict(optimizer.state_dict() | {"state": state[name]["state"]})


def _explained_variance(experience: Experience) -> float:
    spread = np.var(experience.value + experience.advantage)
    return float(1 - np.var(experience.advantage) / spread) if spread else 0.0
