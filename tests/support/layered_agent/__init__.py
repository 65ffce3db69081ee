"""The template's network, with one more layer that has a training mode. `--policy.layer` chooses it."""

import torch
from torch import nn
from torch.nn import functional

from agent_zoo.registry import Agent
from nmmo_lab.agent_template.network import SmallNetwork
from nmmo_lab.agent_template.settings import NetworkSettings


class OwnDropout(nn.Module):
    def forward(self, trunk):
        return functional.dropout(trunk, 0.5, training=self.training)


class OwnNormalizer(nn.Module):
    """A layer that subtracts the mean of all the rows that it has seen in training mode."""

    def __init__(self, width):
        super().__init__()
        self.register_buffer("total", torch.zeros(width))
        self.register_buffer("count", torch.zeros(()))

    def forward(self, trunk):
        self._observe(trunk)
        return trunk - self.total / self.count.clamp(min=1)

    @torch.no_grad()
    def _observe(self, trunk):
        if self.training:
            self.total += trunk.sum(0)
            self.count += len(trunk)


LAYERS = {
    "dropout": lambda width: nn.Dropout(0.5),
    "batch_norm": nn.BatchNorm1d,
    "own_dropout": lambda width: OwnDropout(),
    "own_normalizer": OwnNormalizer,
    "lstm_dropout": nn.Identity,
    "frozen_batch_norm": lambda width: nn.BatchNorm1d(width).eval(),
    "untracked_batch_norm": lambda width: nn.BatchNorm1d(width, track_running_stats=False),
    "no_dropout": lambda width: nn.Dropout(0),
}


class Settings(NetworkSettings):
    layer: str = "dropout"


class Layered(SmallNetwork):
    def __init__(self, shape):
        super().__init__(shape)
        self.extra = LAYERS[shape.options["layer"]](shape.width)
        if shape.options["layer"] == "lstm_dropout":
            self.lstm = nn.LSTM(shape.width, shape.lstm_width, shape.lstm_layers, dropout=0.5)

    def encode(self, batch):
        encoding = super().encode(batch)
        return encoding._replace(trunk=self.extra(encoding.trunk))


AGENT = Agent(".:Layered", policy_settings=Settings)
