"""The agent's network, which turns a batch of observations into vectors."""

import torch
from torch import nn

from agent_zoo import blocks
from agent_zoo.batch import Batch
from agent_zoo.network import Encoding, Model
from agent_zoo.settings import Shape
from nmmo_sim.game import ENTITY_COLUMNS, VISION

# An entity's row holds nmmo's unscaled values, such as health from 0 to 100.
ENTITY_SCALE = 100


class SmallNetwork(Model):
    """An encoder of the nearby tiles, the agent's own state and its task.

    `Model` adds the rest of the network: the LSTM, the twelve action heads and the value.
    """

    def __init__(self, shape: Shape) -> None:
        super().__init__(shape)
        # `shape.options` holds the settings that settings.py declares.
        radius = shape.options["view_radius"]
        # An agent sees VISION tiles in each direction, so it stands at [VISION, VISION] of its view.
        self.near = slice(VISION - radius, VISION + radius + 1)
        num_near_tiles = (2 * radius + 1) ** 2

        # These layers make a vector for each agent. Its width is --policy.input-size.
        self.view = nn.Linear(num_near_tiles * blocks.MATERIALS, shape.width)
        self.own = nn.Linear(ENTITY_COLUMNS, shape.width)
        self.task = nn.Linear(shape.task_width, shape.width)

        # These make a vector for each entity and item that an action can choose. Its width is --policy.hidden-size.
        self.target = nn.Linear(ENTITY_COLUMNS, shape.row_width)
        self.item_features = blocks.item_features([1 / scale for scale in blocks.ITEM_SCALE])
        self.item = nn.Linear(self.item_features.width, shape.row_width)

    def encode(self, batch: Batch) -> Encoding:
        """Return a vector for each of the batch's N agents, and for each entity and item that they can choose."""
        tiles = blocks.material_planes(batch.tiles)  # [N, 15, 15, materials], one-hot
        near_tiles = tiles[:, self.near, self.near]
        view = self.view(near_tiles.flatten(1))  # [N, width]

        own = self.own(torch.tanh(batch.own / ENTITY_SCALE))  # [N, width]

        # A batch holds each distinct task once, and `spread` hands each agent its own.
        distinct_tasks = self.task(batch.task_vectors)  # [tasks, width]
        task = blocks.spread(distinct_tasks, batch.task)  # [N, width]

        # The LSTM reads the trunk. The heads that attack, give, use, buy and sell choose among the targets and items.
        trunk = (view + own + task).relu()
        targets = self.target(torch.tanh(batch.targets / ENTITY_SCALE))  # [targets, row_width]
        items = self.item(self.item_features(batch.items))  # [items, row_width]
        return Encoding(trunk=trunk, targets=targets, items=items)
