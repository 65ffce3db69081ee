"""The start kit's network. It computes what upstream's does, so that upstream's checkpoints play the same here."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from agent_zoo import blocks
from agent_zoo.batch import Batch
from agent_zoo.network import Encoding, Model
from agent_zoo.settings import Shape
from nmmo_sim.game import ENTITY_COLUMNS, ITEM_TYPES, VIEW_SIDE, EntityColumn, ItemColumn

_EMBEDDING_WIDTH = 32
_NPC_TYPES = 5
_EQUIPPED_STATES = 2
_ENTITY_FEATURES = ENTITY_COLUMNS - 1 + _NPC_TYPES  # One column is replaced by its one-hot code.
_ITEM_FEATURES = ITEM_TYPES + _EQUIPPED_STATES + len(blocks.ITEM_NUMBERS)


class _StartKitTileEncoder(blocks.TileEncoder):
    """A tile encoder that embeds each tile's row, column and material."""

    def __init__(self, width: int) -> None:
        super().__init__(channels=3 * _EMBEDDING_WIDTH, middle_channels=32, width=width)
        self.rows = nn.Parameter(torch.randn(VIEW_SIDE, _EMBEDDING_WIDTH))
        self.cols = nn.Parameter(torch.randn(VIEW_SIDE, _EMBEDDING_WIDTH))
        self.materials = nn.Parameter(torch.randn(blocks.MATERIALS, _EMBEDDING_WIDTH))

    def first_convolution(self, tiles: Tensor, own: Tensor) -> Tensor:
        position_weight, material_weight = self.conv_1.weight.split([2 * _EMBEDDING_WIDTH, _EMBEDDING_WIDTH], dim=1)
        # Rows and columns count from the agent, so their part is the same for everyone and is convolved once.
        row_image, col_image = torch.broadcast_tensors(self.rows.T[:, :, None], self.cols.T[:, None, :])
        position_image = torch.cat([row_image, col_image])
        of_positions = functional.conv2d(position_image[None], position_weight, self.conv_1.bias)
        of_materials = blocks.convolve_embedded(blocks.material_planes(tiles), self.materials, material_weight, None)
        return of_materials + of_positions


def entity_features(rows: Tensor) -> Tensor:
    """Return entity rows with their NPC type one-hot. The other columns are left unscaled, as published."""
    npc_type = blocks.one_hot(rows[:, EntityColumn.NPC_TYPE], _NPC_TYPES)
    return torch.cat([rows[:, : EntityColumn.NPC_TYPE], npc_type, rows[:, EntityColumn.ROW :]], dim=1)


class StartKit(Model):
    """A network that encodes each part of the observation with one layer, and averages over each table's rows."""

    waits_for_device = False

    def __init__(self, shape: Shape) -> None:
        super().__init__(shape)
        self.tiles = _StartKitTileEncoder(shape.width)
        self.target = nn.Linear(_ENTITY_FEATURES, shape.row_width)
        self.own = nn.Linear(_ENTITY_FEATURES, shape.width)
        self.item_numbers = blocks.Columns(blocks.ITEM_NUMBERS, [1 / 100] * len(blocks.ITEM_NUMBERS))
        self.item = nn.Linear(_ITEM_FEATURES, shape.row_width)
        self.market = nn.Linear(shape.row_width, shape.width)
        self.task = nn.Linear(shape.task_width, shape.width)
        self.trunk = nn.Linear(4 * shape.width + 2 * shape.row_width, shape.width)

    def item_features(self, rows: Tensor) -> Tensor:
        item_type = blocks.one_hot(rows[:, ItemColumn.TYPE_ID], ITEM_TYPES)
        equipped = blocks.one_hot(rows[:, ItemColumn.EQUIPPED], _EQUIPPED_STATES)
        return torch.cat([item_type, equipped, self.item_numbers(rows)], dim=1)

    def encode(self, batch: Batch) -> Encoding:
        items = self.item(self.item_features(batch.items))
        tiles = self.tiles(batch.tiles, batch.own).relu()
        own = self.own(entity_features(batch.own)).relu()
        # These layers are linear, so the mean over a table's rows can go first.
        others = self.target(batch.in_view.mean(entity_features(batch.entities)))
        inventory = blocks.spread(blocks.spread(items, batch.inventories).mean(1), batch.inventory)
        market = blocks.spread(self.market(batch.markets.mean(items)), batch.market)
        task = blocks.spread(self.task(batch.task_vectors), batch.task)

        trunk = self.trunk(torch.cat([tiles, own, others, inventory, market, task], dim=1))
        targets = self.target(entity_features(batch.targets))
        return Encoding(trunk, targets, items)
