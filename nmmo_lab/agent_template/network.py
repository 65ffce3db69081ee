import torch
from torch import nn

from agent_zoo import blocks
from agent_zoo.batch import Batch
from agent_zoo.network import Encoding, Model
from agent_zoo.settings import Shape
from nmmo_sim.game import ENTITY_COLUMNS, VISION


class SmallNetwork(Model):
    """`Model` adds the LSTM, the twelve action heads and the value."""

    def __init__(self, shape: Shape) -> None:
        super().__init__(shape)
        radius = shape.options["view_radius"]
        self.near = slice(VISION - radius, VISION + radius + 1)
        self.view = nn.Linear((2 * radius + 1) ** 2 * blocks.MATERIALS, shape.width)
        self.own = nn.Linear(ENTITY_COLUMNS, shape.width)
        self.task = nn.Linear(shape.task_width, shape.width)
        self.target = nn.Linear(ENTITY_COLUMNS, shape.row_width)
        self.item_features = blocks.item_features([1 / scale for scale in blocks.ITEM_SCALE])
        self.item = nn.Linear(self.item_features.width, shape.row_width)

    def encode(self, batch: Batch) -> Encoding:
        near_tiles = blocks.material_planes(batch.tiles)[:, self.near, self.near]
        # A batch holds each distinct task once; `spread` hands each agent its own.
        task = blocks.spread(self.task(batch.task_vectors), batch.task)
        trunk = (self.view(near_tiles.flatten(1)) + self.own(torch.tanh(batch.own / 100)) + task).relu()
        # The heads that attack, use, buy and sell choose among these vectors.
        targets = self.target(torch.tanh(batch.targets / 100))
        return Encoding(trunk, targets, self.item(self.item_features(batch.items)))
