"""Pieces that several networks are built from."""

from collections.abc import Mapping, Sequence
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from agent_zoo.batch import Batch
from agent_zoo.settings import Shape
from nmmo_sim.game import INVENTORY_SIZE, VIEW_SIDE, ItemColumn, Material

MATERIALS = len(Material)
ITEM_NUMBERS = [*range(ItemColumn.LEVEL, ItemColumn.EQUIPPED), ItemColumn.LISTED_PRICE]
ITEM_SCALE = (10, 10, 10, 100, 100, 100, 40, 40, 40, 100, 100, 100)


def one_hot(codes: Tensor, classes: int) -> Tensor:
    """Unlike torch's, this does not wait for the device to check the codes."""
    return (codes[..., None] == torch.arange(classes, device=codes.device, dtype=codes.dtype)).float()


def spread(vectors: Tensor, index: Tensor) -> Tensor:
    """`vectors[index]`, with a gradient that is quick and the same on every run."""
    return functional.embedding(index, vectors)


def _gpu_one_hot(codes: Tensor, classes: int) -> Tensor:
    """At the precision of the product that will read it."""
    dtype = torch.get_autocast_dtype("cuda") if torch.is_autocast_enabled("cuda") else torch.float32
    return codes.new_zeros((*codes.shape, classes), dtype=dtype).scatter_(-1, codes[..., None].long(), 1)


def material_planes(tiles: Tensor, planes: int = MATERIALS) -> Tensor:
    """One-hot [N, 15, 15, planes]. Planes past the materials are zero."""
    if tiles.is_cuda:
        return _gpu_one_hot(tiles, planes).view(-1, VIEW_SIDE, VIEW_SIDE, planes)
    return spread(torch.eye(planes, device=tiles.device), tiles.int()).view(-1, VIEW_SIDE, VIEW_SIDE, planes)


def convolve_embedded(planes: Tensor, table: Tensor, weight: Tensor, bias: Tensor | None, padding: int = 0) -> Tensor:
    """Convolve `planes @ table` without forming it: both are linear, so the table folds into the kernel."""
    kernel = torch.einsum("ochw,pc->ophw", weight, table)
    return functional.conv2d(planes.permute(0, 3, 1, 2), kernel, bias, padding=padding)


class TileEncoder(nn.Module):
    """Two convolutions and a linear layer. Subclasses say how the tiles enter the first."""

    agents_at_once = 256

    def __init__(self, channels: int, middle_channels: int, width: int) -> None:
        super().__init__()
        self.conv_1 = nn.Conv2d(channels, middle_channels, 3)
        self.conv_2 = nn.Conv2d(middle_channels, 8, 3)
        self.linear = nn.Linear(8 * (VIEW_SIDE - 4) ** 2, width)

    def first_convolution(self, tiles: Tensor, own: Tensor) -> Tensor:
        raise NotImplementedError

    def _convolve(self, tiles: Tensor, own: Tensor) -> Tensor:
        return self.conv_2(self.first_convolution(tiles, own).relu_()).relu_().flatten(1)

    def forward(self, tiles: Tensor, own: Tensor) -> Tensor:
        if tiles.device.type != "cpu" or torch.compiler.is_compiling():
            return self.linear(self._convolve(tiles, own))
        # A piece at a time, so that the images stay in the processor's cache
        pieces = map(self._convolve, tiles.split(self.agents_at_once), own.split(self.agents_at_once))
        return self.linear(torch.cat(list(pieces)))


class Columns(nn.Module):
    """Some columns of a table as floats, each times its factor."""

    columns: Tensor
    factors: Tensor

    def __init__(self, columns: Sequence[int], factors: Sequence[float] | None = None) -> None:
        super().__init__()
        self.register_buffer("columns", torch.tensor(columns), persistent=False)
        self.register_buffer("factors", torch.tensor(factors or [1] * len(columns)).float(), persistent=False)

    def forward(self, rows: Tensor) -> Tensor:
        return rows.index_select(-1, self.columns) * self.factors


class Codes(nn.Module):
    """Some columns, each plus its offset and then clipped to 0..limit, looked up in one table."""

    columns: Tensor
    offsets: Tensor

    def __init__(self, offsets: Mapping[Any, int], limit: int) -> None:
        super().__init__()
        self.table = nn.Embedding(limit + 1, 32)
        self.register_buffer("columns", torch.tensor(list(offsets)), persistent=False)
        self.register_buffer("offsets", torch.tensor(list(offsets.values())), persistent=False)

    def forward(self, rows: Tensor) -> Tensor:
        codes = (rows.index_select(-1, self.columns) + self.offsets).clamp(0, self.table.num_embeddings - 1)
        if codes.is_cuda:  # most codes are alike, and a GPU sums one row's gradients on one thread
            return (_gpu_one_hot(codes, self.table.num_embeddings) @ self.table.weight).flatten(-2)
        return self.table(codes).flatten(-2)


class Features(nn.Module):
    """A row's embedded codes, then its numbers."""

    def __init__(self, codes: Codes, numbers: Columns) -> None:
        super().__init__()
        self.codes, self.numbers = codes, numbers
        self.width = len(codes.columns) * codes.table.embedding_dim + len(numbers.columns)

    def forward(self, rows: Tensor) -> Tensor:
        return torch.cat([self.codes(rows), self.numbers(rows)], dim=-1)


def item_features(factors: Sequence[float]) -> Features:
    return Features(Codes({ItemColumn.TYPE_ID: 2, ItemColumn.EQUIPPED: 0}, limit=255), Columns(ITEM_NUMBERS, factors))


class Context(nn.Module):
    """The inventory, the market and the task: each distinct one is encoded once."""

    def __init__(self, shape: Shape, normalized: bool = False) -> None:
        super().__init__()

        def layer(inputs: int) -> nn.Module:
            linear = nn.Linear(inputs, shape.width)
            return nn.Sequential(linear, *norm_relu(shape.width)) if normalized else linear

        self.inventory = layer(INVENTORY_SIZE * shape.row_width)
        self.market = layer(shape.row_width)  # linear, so it can follow the mean over rows
        self.task = layer(shape.task_width)

    def forward(self, batch: Batch, items: Tensor) -> list[Tensor]:
        return [
            spread(self.inventory(spread(items, batch.inventories).flatten(1)), batch.inventory),
            spread(self.market(batch.markets.mean(items)), batch.market),
            spread(self.task(batch.task_vectors), batch.task),
        ]


def layer_norm(values: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    """Sums in float32, but keeps the type of `values`. Autocast would have a GPU write them out as float32."""
    if not values.is_cuda:
        return functional.layer_norm(values, weight.shape, weight, bias)
    with torch.autocast("cuda", enabled=False):
        return functional.layer_norm(values, weight.shape, weight.to(values.dtype), bias.to(values.dtype))


class _LayerNorm(nn.LayerNorm):
    def forward(self, values: Tensor) -> Tensor:
        return layer_norm(values, self.weight, self.bias)


def norm_relu(width: int) -> tuple[nn.Module, nn.Module]:
    return _LayerNorm(width), nn.ReLU()
