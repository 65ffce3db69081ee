"""A network that adds two auxiliary losses to its learner's own."""

import torch
from torch import nn
from torch.nn import functional

from agent_zoo.network import AuxiliaryLoss, Transitions
from agent_zoo.settings import Shape
from agent_zoo.takeru.network import Takeru
from nmmo_sim.actions import Head
from nmmo_sim.game import Direction, EntityColumn

MAX_HEALTH = 100


class Curious(Takeru):
    """takeru's network, which also learns to guess its own move and its next health."""

    def __init__(self, shape: Shape) -> None:
        super().__init__(shape)
        hidden_width = shape.lstm_width if shape.lstm_layers else shape.width
        self.guess_move = nn.Linear(2 * shape.width, len(Direction))
        self.guess_health = nn.Linear(hidden_width, 1)

    def auxiliary_losses(self, steps: Transitions) -> dict[str, AuxiliaryLoss]:
        """Return each loss by name, with a number for every step of the minibatch."""
        # A step that is terminated has no next observation.
        continues = ~steps.terminated

        # Inverse dynamics: which move led from one observation to the next? See Pathak et al. (2017),
        # "Curiosity-driven Exploration by Self-supervised Prediction".
        trunk = self.encode(steps.inputs).trunk
        next_trunk = self.encode(steps.next_inputs).trunk
        move_logits = self.guess_move(torch.cat([trunk, next_trunk], dim=1))
        move_loss = functional.cross_entropy(move_logits, steps.actions[:, Head.MOVE], reduction="none")

        # From the LSTM's output: how healthy will the agent be a tick later?
        next_health = continues * steps.next_inputs.own[:, EntityColumn.HEALTH] / MAX_HEALTH
        guessed_health = self.guess_health(steps.output.hidden)[:, 0]
        health_loss = (guessed_health - next_health) ** 2

        return {
            "move": AuxiliaryLoss(continues * move_loss, weight=0.1),
            "health": AuxiliaryLoss(health_loss, weight=0.5),
        }
