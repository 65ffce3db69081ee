import torch
from torch import Tensor, nn

from agent_zoo import blocks
from agent_zoo.batch import Batch
from agent_zoo.network import Encoding, Model
from agent_zoo.settings import Shape
from nmmo_sim.game import EXP_COLUMN, LEVEL_COLUMN, EntityColumn, Skill

# Clipped after the offset is added, so all but the ids nearly always look up row 255. Kept as published.
_CODE_OFFSETS = {
    EntityColumn.ID: 0,
    EntityColumn.NPC_TYPE: 256,
    EntityColumn.ATTACKER_ID: 512,
    EntityColumn.MESSAGE: 768,
}
_DIVISORS = {
    EntityColumn.ROW: 256,
    EntityColumn.COL: 256,
    EntityColumn.DAMAGE: 100,
    EntityColumn.TIME_ALIVE: 1024,
    EntityColumn.FREEZE: 3,
    EntityColumn.ITEM_LEVEL: 50,
    EntityColumn.LATEST_COMBAT_TICK: 1024,
    EntityColumn.GOLD: 100,
    EntityColumn.HEALTH: 100,
    EntityColumn.FOOD: 100,
    EntityColumn.WATER: 100,
}
for _skill in Skill:
    _DIVISORS |= {LEVEL_COLUMN[_skill]: 10, EXP_COLUMN[_skill]: 100}
_DIVISORS |= {EntityColumn.ALCHEMY_LEVEL: 100, EntityColumn.ALCHEMY_EXP: 10}  # swapped, as published


class _TakeruTileEncoder(blocks.TileEncoder):
    def __init__(self, width: int) -> None:
        super().__init__(32, 16, width)
        self.materials = nn.Parameter(torch.randn(blocks.MATERIALS, 32))

    def first_convolution(self, tiles: Tensor, own: Tensor) -> Tensor:
        planes = blocks.material_planes(tiles)
        return blocks.convolve_embedded(planes, self.materials, self.conv_1.weight, self.conv_1.bias)


class Takeru(Model):
    waits_for_device = reads_entities = False

    def __init__(self, shape: Shape) -> None:
        super().__init__(shape)
        self.tiles = _TakeruTileEncoder(shape.width)
        self.entity_features = blocks.Features(
            blocks.Codes(_CODE_OFFSETS, limit=255),
            blocks.Columns(list(_DIVISORS), [1 / divisor for divisor in _DIVISORS.values()]),
        )
        self.target = nn.Linear(self.entity_features.width, shape.row_width)
        self.own = nn.Linear(self.entity_features.width, shape.width)
        self.item_features = blocks.item_features([1 / scale for scale in blocks.ITEM_SCALE])
        self.item = nn.Linear(self.item_features.width, shape.row_width)
        self.context = blocks.Context(shape)
        self.trunk = nn.Linear(5 * shape.width, shape.width)

    def encode(self, batch: Batch) -> Encoding:
        items = self.item(self.item_features(batch.items))
        parts = [
            self.tiles(batch.tiles, batch.own).relu(),
            self.own(self.entity_features(batch.own)).relu(),
            *self.context(batch, items),
        ]
        return Encoding(self.trunk(torch.cat(parts, dim=1)), self.target(self.entity_features(batch.targets)), items)
