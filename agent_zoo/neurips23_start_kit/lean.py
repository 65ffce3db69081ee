"""The start kit's network for acting with fixed weights. Read network.py first. core/lean/ explains this one."""

from torch import Tensor

from agent_zoo.batch import Batch
from agent_zoo.blocks import spread
from agent_zoo.core.lean.base import Affine
from agent_zoo.core.lean.published import LeanPublished, LeanTiles, item_matrix
from agent_zoo.neurips23_start_kit.network import StartKit, entity_features


class LeanStartKit(LeanPublished):
    """The start kit with its layers for other entities, items, the market and the task folded into the trunk's."""

    def __init__(self, network: StartKit, task_table: Tensor) -> None:
        items = item_matrix(lambda rows: network.item(network.item_features(rows)))
        super().__init__(network, items)
        self._tiles = LeanTiles(network.tiles)
        self._own = Affine.of(network.own)
        self._target = Affine.of(network.target)

        trunk = Affine.of(network.trunk)
        market = Affine.of(network.market)
        width = network.shape.width
        row_width = network.shape.row_width
        parts = trunk.matrix.split([width, width, row_width, row_width, width, width])
        self._of_tiles, self._of_own, of_others, of_inventory, of_market, of_task = parts
        self._of_others = self._target.matrix @ of_others
        self._of_inventory = items @ of_inventory
        self._of_market = items @ market.matrix @ of_market
        bias = trunk.bias + self._target.bias @ of_others + market.bias @ of_market
        self._by_task = network.task(task_table) @ of_task + bias

    def encode(self, batch: Batch, tasks: Tensor, items: Tensor) -> tuple[Tensor, Tensor]:
        inventories = spread(items, batch.inventories).mean(1)
        markets = batch.markets.mean(items) @ self._of_market

        trunk = self._by_task.index_select(0, tasks)
        trunk += markets.index_select(0, batch.market)
        trunk.addmm_(inventories.index_select(0, batch.inventory), self._of_inventory)
        trunk.addmm_(batch.in_view.mean(entity_features(batch.entities)), self._of_others)
        trunk.addmm_(self._own(entity_features(batch.own)).relu_(), self._of_own)
        trunk.addmm_(self._tiles(batch.tiles).relu_(), self._of_tiles)
        return trunk, self._target(entity_features(batch.targets))
