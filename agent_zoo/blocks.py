"""Layers and functions that several networks are built from."""

from collections.abc import Mapping, Sequence
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from agent_zoo.batch import Batch
from agent_zoo.settings import Shape
from nmmo_sim.game import INVENTORY_SIZE, VIEW_SIDE, ItemColumn, Material

MATERIALS = len(Material)
# The columns of an item that are amounts, and the typical size of each.
ITEM_NUMBERS = [*range(ItemColumn.LEVEL, ItemColumn.EQUIPPED), ItemColumn.LISTED_PRICE]
ITEM_SCALE = (10, 10, 10, 100, 100, 100, 40, 40, 40, 100, 100, 100)

_CODE_WIDTH = 32
_TILE_OUTPUT_CHANNELS = 8


def one_hot(codes: Tensor, classes: int) -> Tensor:
    """Return the codes as float32 one-hot vectors, [..., classes].

    Unlike torch's `one_hot`, this does not wait for the device to check the codes.
    """
    every_code = torch.arange(classes, device=codes.device, dtype=codes.dtype)
    return (codes[..., None] == every_code).float()


def spread(vectors: Tensor, index: Tensor) -> Tensor:
    """Return `vectors[index]`, with a gradient that is quick and the same on every run.

    Args:
        vectors: [rows, width].
        index: Row numbers, of any shape.

    Example:
        ```python
        task = spread(self.task(batch.task_vectors), batch.task)  # [N, width]
        ```
    """
    return functional.embedding(index, vectors)


def _gpu_one_hot(codes: Tensor, classes: int) -> Tensor:
    """Return one-hot vectors at the precision of the matrix product that will read them."""
    dtype = torch.get_autocast_dtype("cuda") if torch.is_autocast_enabled("cuda") else torch.float32
    if torch.compiler.is_compiling():  # torch 2.11 compiles the scatter below into a tensor of integers.
        return one_hot(codes, classes).to(dtype)
    zeros = codes.new_zeros((*codes.shape, classes), dtype=dtype)
    return zeros.scatter_(-1, codes[..., None].long(), 1)


def material_planes(tiles: Tensor, planes: int = MATERIALS) -> Tensor:
    """Return each agent's view as a one-hot image.

    Args:
        tiles: [N, 225], as in `Batch.tiles`.
        planes: The number of planes. Those past the materials are zero, and are yours to fill.

    Returns:
        [N, 15, 15, planes].
    """
    if tiles.is_cuda:
        encoded = _gpu_one_hot(tiles, planes)
    else:
        encoded = spread(torch.eye(planes, device=tiles.device), tiles.int())
    return encoded.view(-1, VIEW_SIDE, VIEW_SIDE, planes)


def embedded_kernel(table: Tensor, weight: Tensor) -> Tensor:
    """Return the kernel that does to planes what `weight` does to their embedding, `planes @ table`."""
    return torch.einsum("ochw,pc->ophw", weight, table)


def convolve_embedded(planes: Tensor, table: Tensor, weight: Tensor, bias: Tensor | None, padding: int = 0) -> Tensor:
    """Convolve the embedded image `planes @ table` without forming it.

    Both steps are linear, so the embedding table folds into the convolution's kernel.

    Args:
        planes: [N, height, width, planes], as from `material_planes`.
        table: [planes, channels]. The embedding of each plane.
        weight: [outputs, channels, kernel height, kernel width], as in `nn.Conv2d`.
        bias: [outputs], or None.
        padding: As in `nn.Conv2d`.

    Returns:
        [N, outputs, height, width], less what the convolution trims.
    """
    kernel = embedded_kernel(table, weight)
    return functional.conv2d(planes.permute(0, 3, 1, 2), kernel, bias, padding=padding)


class TileEncoder(nn.Module):
    """The base class of the published tile encoders: two convolutions and a linear layer.

    A subclass defines `first_convolution`. Calling it with `batch.tiles` and `batch.own` gives [N, width].

    Args:
        channels: The channels that `conv_1` takes.
        middle_channels: The channels between the two convolutions.
        width: The width of the output.
    """

    agents_at_once = 256  # A CPU convolves so many at a time, so that the images stay in its cache.

    def __init__(self, channels: int, middle_channels: int, width: int) -> None:
        super().__init__()
        self.conv_1 = nn.Conv2d(channels, middle_channels, kernel_size=3)
        self.conv_2 = nn.Conv2d(middle_channels, _TILE_OUTPUT_CHANNELS, kernel_size=3)
        output_side = VIEW_SIDE - 4  # Each convolution trims a tile from every edge.
        self.linear = nn.Linear(_TILE_OUTPUT_CHANNELS * output_side**2, width)

    def first_convolution(self, tiles: Tensor, own: Tensor) -> Tensor:
        """Embed the tiles and return what `conv_1` makes of them, [N, middle_channels, 13, 13]."""
        raise NotImplementedError

    def _convolve(self, tiles: Tensor, own: Tensor) -> Tensor:
        image = self.first_convolution(tiles, own).relu_()
        return self.conv_2(image).relu_().flatten(1)

    def forward(self, tiles: Tensor, own: Tensor) -> Tensor:
        if tiles.device.type != "cpu" or torch.compiler.is_compiling():
            return self.linear(self._convolve(tiles, own))
        pieces = zip(tiles.split(self.agents_at_once), own.split(self.agents_at_once), strict=True)
        return self.linear(torch.cat([self._convolve(*piece) for piece in pieces]))


class Columns(nn.Module):
    """A layer that picks some columns of a table as floats, each times its factor.

    Args:
        columns: The columns to pick.
        factors: A factor for each of them, by default 1.

    Example:
        ```python
        needs = Columns([EntityColumn.FOOD, EntityColumn.WATER], [0.01, 0.01])
        needs(batch.own)  # [N, 2]
        ```
    """

    columns: Tensor
    factors: Tensor

    def __init__(self, columns: Sequence[int], factors: Sequence[float] | None = None) -> None:
        super().__init__()
        factors = factors or [1] * len(columns)
        self.register_buffer("columns", torch.tensor(columns), persistent=False)
        self.register_buffer("factors", torch.tensor(factors).float(), persistent=False)

    def forward(self, rows: Tensor) -> Tensor:
        return rows.index_select(-1, self.columns) * self.factors


class Codes(nn.Module):
    """A layer that looks up some columns of a table in one embedding, which gives 32 numbers for each.

    Args:
        offsets: The columns, each with the number that is added to it before the lookup.
        limit: The embedding's last row. Codes are clipped to the range from 0 to this.

    Example:
        ```python
        kind = Codes({ItemColumn.TYPE_ID: 0}, limit=17)
        kind(batch.items)  # [rows, 32]
        ```
    """

    columns: Tensor
    offsets: Tensor

    def __init__(self, offsets: Mapping[Any, int], limit: int) -> None:
        super().__init__()
        self.table = nn.Embedding(limit + 1, _CODE_WIDTH)
        self.register_buffer("columns", torch.tensor(list(offsets)), persistent=False)
        self.register_buffer("offsets", torch.tensor(list(offsets.values())), persistent=False)

    def forward(self, rows: Tensor) -> Tensor:
        num_codes = self.table.num_embeddings
        codes = (rows.index_select(-1, self.columns) + self.offsets).clamp(0, num_codes - 1)
        if codes.is_cuda:
            # Most codes are alike, and a GPU's lookup would sum all of one row's gradients on one thread.
            return (_gpu_one_hot(codes, num_codes) @ self.table.weight).flatten(-2)
        return self.table(codes).flatten(-2)


class Features(nn.Module):
    """A layer that gives each row's embedded codes, followed by its scaled numbers.

    Attributes:
        width: The width of its output.
    """

    def __init__(self, codes: Codes, numbers: Columns) -> None:
        super().__init__()
        self.codes = codes
        self.numbers = numbers
        self.width = len(codes.columns) * codes.table.embedding_dim + len(numbers.columns)

    def forward(self, rows: Tensor) -> Tensor:
        return torch.cat([self.codes(rows), self.numbers(rows)], dim=-1)


def item_features(factors: Sequence[float]) -> Features:
    """Return the published networks' layer for items: their type, whether they are equipped, and their amounts.

    Args:
        factors: A factor for each of `ITEM_NUMBERS`.

    Example:
        ```python
        self.item_features = item_features([1 / scale for scale in ITEM_SCALE])
        self.item = nn.Linear(self.item_features.width, shape.row_width)
        ```
    """
    codes = Codes({ItemColumn.TYPE_ID: 2, ItemColumn.EQUIPPED: 0}, limit=255)
    return Features(codes, Columns(ITEM_NUMBERS, factors))


class Context(nn.Module):
    """The encoders of an agent's inventory, market and task. Each distinct one is encoded once.

    Args:
        shape: The network's sizes.
        normalized: Whether a layer norm and a ReLU follow each linear layer.
    """

    def __init__(self, shape: Shape, normalized: bool = False) -> None:
        super().__init__()

        def layer(input_width: int) -> nn.Module:
            linear = nn.Linear(input_width, shape.width)
            return nn.Sequential(linear, *norm_relu(shape.width)) if normalized else linear

        self.inventory = layer(INVENTORY_SIZE * shape.row_width)
        self.market = layer(shape.row_width)
        self.task = layer(shape.task_width)

    def forward(self, batch: Batch, items: Tensor) -> list[Tensor]:
        """Return the encoded inventory, market and task, each [N, width].

        Args:
            batch: The network's input.
            items: [rows, row_width]. A vector for each of `batch.items`.
        """
        inventories = self.inventory(spread(items, batch.inventories).flatten(1))
        inventory = spread(inventories, batch.inventory)
        # Upstream applies the linear layer to each listing. Taking their mean first gives the same for less.
        market = spread(self.market(batch.markets.mean(items)), batch.market)
        task = spread(self.task(batch.task_vectors), batch.task)
        return [inventory, market, task]


def layer_norm(values: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    """Return the layer norm of `values` over the dimensions of `weight`, keeping the dtype of `values`.

    It still sums in float32. Under autocast, torch's own would also have a GPU write the result out as float32.
    """
    if not values.is_cuda:
        return functional.layer_norm(values, weight.shape, weight, bias)
    with torch.autocast("cuda", enabled=False):
        return functional.layer_norm(values, weight.shape, weight.to(values.dtype), bias.to(values.dtype))


class _LayerNorm(nn.LayerNorm):
    """`nn.LayerNorm`, computed by `layer_norm`."""

    def forward(self, values: Tensor) -> Tensor:
        return layer_norm(values, self.weight, self.bias)


def norm_relu(width: int) -> tuple[nn.Module, nn.Module]:
    """Return a layer norm that uses `layer_norm`, and a ReLU.

    Example:
        ```python
        nn.Sequential(nn.Linear(31, width), *norm_relu(width))
        ```
    """
    return _LayerNorm(width), nn.ReLU()
