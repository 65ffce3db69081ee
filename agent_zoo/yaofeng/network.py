"""yaofeng's network. It computes what upstream's does, so that upstream's checkpoints play the same here."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from agent_zoo import blocks
from agent_zoo.batch import Batch
from agent_zoo.network import Encoding, Model
from agent_zoo.settings import Shape
from nmmo_sim.game import VIEW_SIDE, VISION, EntityColumn

_CHANNELS = 64
_POSITION_CHANNELS = 2  # The first two channels are a tile's row and column. The rest embed its material.
_POSITION_SCALE = 128
_GPU_EXTRA_PLANES = 16  # With the materials they make 32, which a GPU convolves sooner than it does 18 or 24.
_CODE_OFFSETS = {EntityColumn.ID: 256, EntityColumn.ATTACKER_ID: 256}
_NUMBERS = [column for column in EntityColumn if column not in (*_CODE_OFFSETS, EntityColumn.MESSAGE)]


class _ImageNorm(nn.LayerNorm):
    """A layer norm over a whole image, which stays channels-last in memory."""

    def forward(self, image: Tensor) -> Tensor:
        weight = self.weight.permute(1, 2, 0).contiguous()
        bias = self.bias.permute(1, 2, 0).contiguous()
        return blocks.layer_norm(image.permute(0, 2, 3, 1), weight, bias).permute(0, 3, 1, 2)


def convolve_with_bias_folded(planes: Tensor, table: Tensor, layer: nn.Conv2d) -> Tensor:
    """Do what `blocks.convolve_embedded` does with a padding of 1, but spare a GPU its pass to add the bias.

    Every tile has exactly one material. So the bias can be added to the middle of each material's 3 x 3 kernel.
    """
    assert layer.bias is not None
    kernel = blocks.embedded_kernel(table, layer.weight)
    bias_by_material = layer.bias[:, None, None, None].expand(-1, blocks.MATERIALS, 1, 1)
    extra_planes = len(table) - blocks.MATERIALS
    kernel = kernel + functional.pad(bias_by_material, (1, 1, 1, 1, 0, extra_planes))
    return functional.conv2d(planes.permute(0, 3, 1, 2), kernel, padding=1)


class _YaofengTileEncoder(blocks.TileEncoder):
    """A tile encoder that begins with a residual block, and sees each tile's absolute position."""

    agents_at_once = 64

    def __init__(self, width: int) -> None:
        super().__init__(channels=_CHANNELS, middle_channels=32, width=width)
        self.materials = nn.Parameter(torch.randn(blocks.MATERIALS, _CHANNELS - _POSITION_CHANNELS))
        self.residual_1 = nn.Conv2d(_CHANNELS, _CHANNELS, kernel_size=3, padding=1)
        self.residual_2 = nn.Conv2d(_CHANNELS, _CHANNELS, kernel_size=3, padding=1)
        self.norm_1 = _ImageNorm([_CHANNELS, VIEW_SIDE, VIEW_SIDE])
        self.norm_2 = _ImageNorm([_CHANNELS, VIEW_SIDE, VIEW_SIDE])

    def first_convolution(self, tiles: Tensor, own: Tensor) -> Tensor:
        planes = self._planes(tiles, own)
        table = self._embedding_table(planes)
        residual = self._convolve_planes(planes, table)
        residual = self.norm_2(self.residual_2(self.norm_1(residual).relu()))
        embedded = (planes @ table).permute(0, 3, 1, 2)
        return self.conv_1((residual + embedded).relu_())

    def _convolve_planes(self, planes: Tensor, table: Tensor) -> Tensor:
        """Return what `residual_1` makes of the embedded image."""
        layer = self.residual_1
        if planes.is_cuda:
            return convolve_with_bias_folded(planes, table, layer)
        return blocks.convolve_embedded(planes, table, layer.weight, layer.bias, padding=1)

    def _planes(self, tiles: Tensor, own: Tensor) -> Tensor:
        """Return the one-hot materials, followed by a plane for the tiles' rows and one for their columns."""
        offsets = torch.arange(-VISION, VISION + 1, device=tiles.device)
        rows = own[:, EntityColumn.ROW, None, None] + offsets[:, None]
        cols = own[:, EntityColumn.COL, None, None] + offsets
        extra_planes = _GPU_EXTRA_PLANES if tiles.is_cuda else _POSITION_CHANNELS
        planes = blocks.material_planes(tiles, blocks.MATERIALS + extra_planes)
        planes[..., blocks.MATERIALS] = rows / _POSITION_SCALE - 0.5
        planes[..., blocks.MATERIALS + 1] = cols / _POSITION_SCALE - 0.5
        return planes

    def _embedding_table(self, planes: Tensor) -> Tensor:
        """Return the table [planes, channels] that embeds the materials and passes the position through."""
        extra_planes = planes.shape[-1] - blocks.MATERIALS
        identity = torch.eye(extra_planes, _POSITION_CHANNELS, device=planes.device)
        for_materials = functional.pad(self.materials, (_POSITION_CHANNELS, 0))
        for_position = functional.pad(identity, (0, _CHANNELS - _POSITION_CHANNELS))
        return torch.cat([for_materials, for_position])


class Yaofeng(Model):
    """A network like takeru's, with a deeper encoder for each part and a layer norm after each."""

    waits_for_device = False
    reads_entities = False
    working_bytes = 1_000_000

    def __init__(self, shape: Shape) -> None:
        super().__init__(shape)
        width = shape.width
        row_width = shape.row_width
        self.tiles = _YaofengTileEncoder(width)
        self.tile_norm = nn.LayerNorm(width)
        self.entity_features = blocks.Features(blocks.Codes(_CODE_OFFSETS, limit=511), blocks.Columns(_NUMBERS))
        self.entity = nn.Sequential(
            nn.Linear(self.entity_features.width, row_width), nn.ReLU(), nn.Linear(row_width, row_width), nn.ReLU()
        )
        self.target = nn.Sequential(nn.Linear(row_width, row_width), *blocks.norm_relu(row_width))
        self.own = nn.Sequential(nn.Linear(row_width, width), *blocks.norm_relu(width))
        # As published, the numbers are multiplied by their scales instead of divided.
        self.item_features = blocks.item_features(blocks.ITEM_SCALE)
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
        tiles = self.tiles(batch.tiles, batch.own)
        tiles = blocks.layer_norm(tiles, self.tile_norm.weight, self.tile_norm.bias).relu()
        own = self.own(own)
        inventory, market, task = self.context(batch, items)

        trunk = self.trunk(torch.cat([tiles, own, inventory, market, task], dim=1)).relu()
        return Encoding(trunk, self.target(targets), items)

    def before_heads(self, hidden: Tensor) -> Tensor:
        return hidden.relu()
