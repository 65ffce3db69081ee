"""PPO's update: epochs of shuffled minibatches of sequences."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import Tensor

from agent_zoo.actor import Actor
from agent_zoo.network import Sequences
from agent_zoo.transfer import bucket, pad_rows
from nmmo_sim.frame import spans
from reinforcement_learning.losses import Losses, Targets, ppo_losses
from reinforcement_learning.muon import Muon
from reinforcement_learning.rollout import Experience
from reinforcement_learning.settings import TrainSettings


def replay(
    learner: Actor, experience: Experience, chosen: np.ndarray, settings: TrainSettings
) -> tuple[Tensor, Tensor, Tensor, Targets]:
    """Run the chosen sequences through the network again: log-probability, entropy, value, and the record."""
    sequence, time, steps = spans(experience.sequence_starts[chosen], experience.sequence_lengths[chosen])
    grid = np.zeros((settings.bptt_horizon, settings.batch_rows), np.int64)
    grid[time, sequence] = np.arange(len(steps))
    by_step = {
        "cell": time * settings.batch_rows + sequence,
        "slots": experience.slots[steps].astype(np.int64),
        "weight": np.full(len(steps), 1 / len(steps), np.float32),
        "log_prob": experience.log_prob[steps],
        "value": experience.value[steps],
        "advantage": experience.advantage[steps],
    }
    size = bucket(len(steps), learner.device)
    extras = {name: pad_rows(array, size) for name, array in by_step.items()}
    extras |= {"grid": grid, "sequences": pad_rows(chosen, settings.batch_rows)}
    batch, _ = learner.gather(experience.frame.select(steps), extras)

    given = batch.extras
    output = learner.run(batch, experience.sequence_states[given["sequences"]], Sequences(given["grid"], given["cell"]))
    log_prob, entropy = output.choices.evaluate(given["slots"])
    return log_prob, entropy, output.value, Targets(*(given[name] for name in Targets._fields))


def _optimizers(parameters: list[torch.nn.Parameter], settings: TrainSettings) -> dict[str, torch.optim.Optimizer]:
    matrices = [p for p in parameters if settings.optimizer == "muon" and p.ndim > 1]
    others = [p for p in parameters if not matrices or p.ndim <= 1]
    adam = torch.optim.Adam(others, settings.learning_rate, eps=1e-5, fused=True)
    return {"optimizer": adam} | ({"muon": Muon(matrices, settings.learning_rate)} if matrices else {})


class PPO:
    def __init__(self, learner: Actor, settings: TrainSettings, seed: int) -> None:
        self._learner, self._settings = learner, settings
        self._parameters = list(learner.network.parameters())
        self._optimizers = _optimizers(self._parameters, settings)
        self._rng = np.random.default_rng(seed)

    def update(
        self, experience: Experience, learning_rate: float, on_progress: Callable[[float], None]
    ) -> dict[str, float]:
        """Returns the means of the losses over all minibatches."""
        settings, count = self._settings, len(experience.sequence_starts)
        for optimizer in self._optimizers.values():
            optimizer.param_groups[0]["lr"] = learning_rate
        epochs = []
        for epoch in range(settings.update_epochs):
            # Even sizes: a last minibatch of a few sequences would take as large a step on far less.
            minibatches = np.array_split(self._rng.permutation(count), math.ceil(count / settings.batch_rows))
            results = []
            for done, chosen in enumerate(minibatches):
                on_progress((epoch + done / len(minibatches)) / settings.update_epochs)
                results.append(self._descend(experience, chosen))
            epochs.append(dict(zip((*Losses._fields, "grad_norm"), torch.stack(results).mean(0).tolist(), strict=True)))
            if settings.target_kl is not None and epochs[-1]["approx_kl"] > settings.target_kl:
                break
        means = {name: float(np.mean([epoch[name] for epoch in epochs])) for name in epochs[0]}
        return means | {"epochs": len(epochs), "explained_variance": _explained_variance(experience)}

    def _descend(self, experience: Experience, chosen: np.ndarray) -> Tensor:
        losses = ppo_losses(*replay(self._learner, experience, chosen, self._settings), self._settings)
        self._learner.network.zero_grad()
        losses.total.backward()
        grad_norm = torch.nn.utils.clip_grad_norm_(self._parameters, self._settings.max_grad_norm)
        for optimizer in self._optimizers.values():
            optimizer.step()
        return torch.stack([*losses, grad_norm]).detach()

    def state_dict(self) -> dict[str, Any]:
        moments = {name: optimizer.state_dict() for name, optimizer in self._optimizers.items()}
        return moments | {"rng": self._rng.bit_generator.state}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        # Only the moments: the rest follows from the settings, and differs between versions of torch.
        if state.keys() - {"rng"} == self._optimizers.keys():  # after a change of optimizer they start from zero
            for name, optimizer in self._optimizers.items():
                optimizer.load_state_dict(optimizer.state_dict() | {"state": state[name]["state"]})
        self._rng.bit_generator.state = state["rng"]


def _explained_variance(experience: Experience) -> float:
    spread = np.var(experience.value + experience.advantage)
    return float(1 - np.var(experience.advantage) / spread) if spread else 0.0
