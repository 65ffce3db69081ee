import torch
from torch import nn
from torch.nn import functional

from agent_zoo.network import AuxiliaryLoss, Transitions
from agent_zoo.settings import Shape
from agent_zoo.takeru.network import Takeru
from nmmo_sim.actions import Head
from nmmo_sim.game import Direction, EntityColumn


class Curious(Takeru):
    def __init__(self, shape: Shape) -> None:
        super().__init__(shape)
        self.guess_move = nn.Linear(2 * shape.width, len(Direction))
        self.guess_health = nn.Linear(self.value.in_features, 1)

    def auxiliary_losses(self, steps: Transitions) -> dict[str, AuxiliaryLoss]:
        lives = ~steps.terminated
        # Inverse dynamics: which move led from one observation to the next?
        both = torch.cat([self.encode(steps.inputs).trunk, self.encode(steps.next_inputs).trunk], dim=1)
        move = functional.cross_entropy(self.guess_move(both), steps.actions[:, Head.MOVE], reduction="none")
        # From the LSTM's output: how healthy will it be a tick later?
        health = lives * steps.next_inputs.own[:, EntityColumn.HEALTH] / 100
        error = self.guess_health(steps.output.hidden)[:, 0] - health
        return {"move": AuxiliaryLoss(lives * move, weight=0.1), "health": AuxiliaryLoss(error**2, weight=0.5)}
