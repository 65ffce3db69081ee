import torch
from torch import Tensor, nn
from torch.nn import functional

from agent_zoo import blocks
from agent_zoo.batch import Batch
from agent_zoo.network import Encoding, Model
from agent_zoo.settings import Shape
from nmmo_sim.game import VIEW_SIDE, VISION, EntityColumn

_CHANNELS = 64
_CODE_OFFSETS = {EntityColumn.ID: 256, EntityColumn.ATTACKER_ID: 256}
_NUMBERS = [column for column in EntityColumn if column not in (*_CODE_OFFSETS, EntityColumn.MESSAGE)]


class _ImageNorm(nn.LayerNorm):
    """Over the whole image, which stays channels-last in memory."""

    def forward(self, image: Tensor) -> Tensor:
        weight, bias = (parameter.permute(1, 2, 0).contiguous() for parameter in (self.weight, self.bias))
        return blocks.layer_norm(image.permute(0, 2, 3, 1), weight, bias).permute(0, 3, 1, 2)


class _YaofengTileEncoder(blocks.TileEncoder):
    agents_at_once = 64

    def __init__(self, width: int) -> None:
        super().__init__(_CHANNELS, 32, width)
        self.materials = nn.Parameter(torch.randn(blocks.MATERIALS, _CHANNELS - 2))
        self.residual_1, self.residual_2 = (nn.Conv2d(_CHANNELS, _CHANNELS, 3, padding=1) for _ in range(2))
        self.norm_1, self.norm_2 = (_ImageNorm([_CHANNELS, VIEW_SIDE, VIEW_SIDE]) for _ in range(2))

    def first_convolution(self, tiles: Tensor, own: Tensor) -> Tensor:
        offsets = torch.arange(-VISION, VISION + 1, device=tiles.device)
        rows = own[:, EntityColumn.ROW, None, None] + offsets[:, None]
        cols = own[:, EntityColumn.COL, None, None] + offsets
        # The materials, the row and the column. A GPU's fast kernels take planes in eights.
        planes = blocks.material_planes(tiles, blocks.MATERIALS + (8 if tiles.is_cuda else 2))
        planes[..., blocks.MATERIALS], planes[..., blocks.MATERIALS + 1] = rows / 128 - 0.5, cols / 128 - 0.5
        places = torch.eye(planes.shape[-1] - blocks.MATERIALS, 2, device=tiles.device)
        table = torch.cat([functional.pad(self.materials, (2, 0)), functional.pad(places, (0, _CHANNELS - 2))])

        image = blocks.convolve_embedded(planes, table, self.residual_1.weight, self.residual_1.bias, padding=1)
        image = self.norm_2(self.residual_2(self.norm_1(image).relu()))
        return self.conv_1((image + (planes @ table).permute(0, 3, 1, 2)).relu_())


class Yaofeng(Model):
    waits_for_device = reads_entities = False
    working_bytes = 1_000_000

    def __init__(self, shape: Shape) -> None:
        super().__init__(shape)
        width, row_width = shape.width, shape.row_width
        self.tiles = _YaofengTileEncoder(width)
        self.tile_norm = nn.LayerNorm(width)
        self.entity_features = blocks.Features(blocks.Codes(_CODE_OFFSETS, limit=511), blocks.Columns(_NUMBERS))
        self.entity = nn.Sequential(
            nn.Linear(self.entity_features.width, row_width), nn.ReLU(), nn.Linear(row_width, row_width), nn.ReLU()
        )
        self.target = nn.Sequential(nn.Linear(row_width, row_width), *blocks.norm_relu(row_width))
        self.own = nn.Sequential(nn.Linear(row_width, width), *blocks.norm_relu(width))
        self.item_features = blocks.item_features(blocks.ITEM_SCALE)  # multiplied, not divided, as published
        self.item = nn.Sequential(
            nn.Linear(self.item_features.width, row_width),
            nn.ReLU(),
            nn.Linear(row_width, row_width),
            *blocks.norm_relu(row_width),
        )
        self.context = blocks.Context(shape, normalized=True)
        self.trunk = nn.Linear(5 * width, width)
        for layer in self.modules():
            if isinstance(layer, nn.Linear):
                nn.init.orthogonal_(layer.weight)
                nn.init.zeros_(layer.bias)
        self.heads.start_orthogonal(gain=0.1)

    def encode(self, batch: Batch) -> Encoding:
        items = self.item(self.item_features(batch.items))
        entities = self.entity(self.entity_features(torch.cat([batch.own, batch.targets])))
        own, targets = entities.split([len(batch.own), len(batch.targets)])
        tiles = blocks.layer_norm(self.tiles(batch.tiles, batch.own), self.tile_norm.weight, self.tile_norm.bias).relu()
        parts = [tiles, self.own(own), *self.context(batch, items)]
        return Encoding(self.trunk(torch.cat(parts, dim=1)).relu(), self.target(targets), items)

    def before_heads(self, hidden: Tensor) -> Tensor:
        return hidden.relu()
