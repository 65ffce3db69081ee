import torch
from torch import Tensor, nn
from torch.nn import functional

from agent_zoo import blocks
from agent_zoo.batch import Batch
from agent_zoo.network import Encoding, Model
from agent_zoo.settings import Shape
from nmmo_sim.game import ENTITY_COLUMNS, ITEM_TYPES, VIEW_SIDE, EntityColumn, ItemColumn

_NPC_TYPES = 5
_ENTITY_FEATURES = ENTITY_COLUMNS - 1 + _NPC_TYPES
_ITEM_FEATURES = ITEM_TYPES + 2 + len(blocks.ITEM_NUMBERS)


class _StartKitTileEncoder(blocks.TileEncoder):
    def __init__(self, width: int) -> None:
        super().__init__(96, 32, width)
        self.rows, self.cols = (nn.Parameter(torch.randn(VIEW_SIDE, 32)) for _ in range(2))
        self.materials = nn.Parameter(torch.randn(blocks.MATERIALS, 32))

    def first_convolution(self, tiles: Tensor, own: Tensor) -> Tensor:
        place_weight, material_weight = self.conv_1.weight.split([64, 32], dim=1)
        # Rows and columns count from the agent, so their part is the same for everyone.
        places = torch.cat(torch.broadcast_tensors(self.rows.T[:, :, None], self.cols.T[:, None, :]))
        constant = functional.conv2d(places[None], place_weight, self.conv_1.bias)
        return blocks.convolve_embedded(blocks.material_planes(tiles), self.materials, material_weight, None) + constant


def _entity_features(rows: Tensor) -> Tensor:
    kind = blocks.one_hot(rows[:, EntityColumn.NPC_TYPE], _NPC_TYPES)
    return torch.cat([rows[:, : EntityColumn.NPC_TYPE], kind, rows[:, EntityColumn.ROW :]], dim=1)


class StartKit(Model):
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

    def _item_features(self, rows: Tensor) -> Tensor:
        kind = blocks.one_hot(rows[:, ItemColumn.TYPE_ID], ITEM_TYPES)
        return torch.cat([kind, blocks.one_hot(rows[:, ItemColumn.EQUIPPED], 2), self.item_numbers(rows)], dim=1)

    def encode(self, batch: Batch) -> Encoding:
        items = self.item(self._item_features(batch.items))
        parts = [
            self.tiles(batch.tiles, batch.own).relu(),
            self.own(_entity_features(batch.own)).relu(),
            self.target(batch.in_view.mean(_entity_features(batch.entities))),  # linear, so the mean can go first
            blocks.spread(blocks.spread(items, batch.inventories).mean(1), batch.inventory),
            blocks.spread(self.market(batch.markets.mean(items)), batch.market),
            blocks.spread(self.task(batch.task_vectors), batch.task),
        ]
        return Encoding(self.trunk(torch.cat(parts, dim=1)), self.target(_entity_features(batch.targets)), items)
