"""takeru's network for acting with fixed weights. network.py is the one to read, and core/lean/ explains this one."""

from typing import cast

import torch
from torch import Tensor, nn

from agent_zoo.batch import Batch
from agent_zoo.core.lean.base import Affine
from agent_zoo.core.lean.published import LeanPublished, LeanTiles, item_matrix
from agent_zoo.takeru.network import Takeru
from nmmo_sim.game import INVENTORY_SIZE


class LeanTakeru(LeanPublished):
    """takeru with its layers for items, the inventory, the market and the task folded into the trunk's."""

    def __init__(self, network: Takeru, task_table: Tensor) -> None:
        items = item_matrix(lambda rows: network.item(network.item_features(rows)))
        super().__init__(network, items)
        self._tiles = LeanTiles(network.tiles)
        self._entity_features = network.entity_features
        self._own = Affine.of(network.own)
        self._target = Affine.of(network.target)

        trunk = Affine.of(network.trunk)
        inventory = Affine.of(cast(nn.Linear, network.context.inventory))
        market = Affine.of(cast(nn.Linear, network.context.market))
        self._of_tiles, self._of_own, of_inventory, of_market, of_task = trunk.matrix.split(network.shape.width)
        by_position = inventory.matrix.unflatten(0, (INVENTORY_SIZE, -1))
        self._of_inventory = (items @ by_position).flatten(0, 1) @ of_inventory
        self._of_market = items @ market.matrix @ of_market
        bias = trunk.bias + inventory.bias @ of_inventory + market.bias @ of_market
        self._by_task = network.context.task(task_table) @ of_task + bias

    def encode(self, batch: Batch, tasks: Tensor, items: Tensor) -> tuple[Tensor, Tensor]:
        features = self._entity_features(torch.cat([batch.own, batch.targets]))
        own, targets = features.split([len(batch.own), len(batch.targets)])
        carried = batch.inventories.index_select(0, batch.inventory)
        inventory = items.index_select(0, carried.flatten()).view(len(carried), -1)
        markets = batch.markets.mean(items) @ self._of_market

        trunk = self._by_task.index_select(0, tasks)
        trunk += markets.index_select(0, batch.market)
        trunk.addmm_(inventory, self._of_inventory)
        trunk.addmm_(self._own(own).relu_(), self._of_own)
        trunk.addmm_(self._tiles(batch.tiles).relu_(), self._of_tiles)
        return trunk, self._target(targets)
