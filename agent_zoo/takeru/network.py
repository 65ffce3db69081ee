"""takeru's network. It computes what upstream's does, so that upstream's checkpoints play the same here."""

import torch
from torch import Tensor, nn

from agent_zoo import blocks
from agent_zoo.batch import Batch
from agent_zoo.network import Encoding, Model
from agent_zoo.settings import Shape
from nmmo_sim.game import EXP_COLUMN, LEVEL_COLUMN, EntityColumn, Skill

_EMBEDDING_WIDTH = 32
# As published, a code is clipped after its offset is added, so all but the ids nearly always look up row 255.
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
# These two are swapped, as published.
_DIVISORS |= {EntityColumn.ALCHEMY_LEVEL: 100, EntityColumn.ALCHEMY_EXP: 10}


class _TakeruTileEncoder(blocks.TileEncoder):
    """A tile encoder that embeds only each tile's material."""

    def __init__(self, width: int) -> None:
        super().__init__(channels=_EMBEDDING_WIDTH, middle_channels=16, width=width)
        self.materials = nn.Parameter(torch.randn(blocks.MATERIALS, _EMBEDDING_WIDTH))

    def first_convolution(self, tiles: Tensor, own: Tensor) -> Tensor:
        planes = blocks.material_planes(tiles)
        return blocks.convolve_embedded(planes, self.materials, self.conv_1.weight, self.conv_1.bias)


class Takeru(Model):
    """A network whose trunk reads the tiles, the agent's own row, its inventory, the market and its task.

    Other entities enter only as the rows that a head can point at.

    Args:
        shape: The sizes to build it from.
    """

    waits_for_device = False
    reads_entities = False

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
        tiles = self.tiles(batch.tiles, batch.own).relu()
        own = self.own(self.entity_features(batch.own)).relu()
        inventory, market, task = self.context(batch, items)

        trunk = self.trunk(torch.cat([tiles, own, inventory, market, task], dim=1))
        targets = self.target(self.entity_features(batch.targets))
        return Encoding(trunk, targets, items)
