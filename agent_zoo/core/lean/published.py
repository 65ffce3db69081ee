"""What the lean networks of takeru and the start kit share.

In both networks, all that happens to an item is linear: its encoding, the layers for the inventory and the market, and
its product with a query. So an item need not be encoded at all. It stays as the 31 numbers of its basis, which are its
one-hot type and its amounts, and the encoding is folded into the layers that follow.
"""

import functools
from abc import abstractmethod
from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from agent_zoo.batch import Batch
from agent_zoo.blocks import MATERIALS, TileEncoder
from agent_zoo.core.actions.cpu_heads import ILLEGAL
from agent_zoo.core.actions.heads import FIXED_HEADS, ActionDistribution
from agent_zoo.core.actions.slots import POINTING_HEADS, POINTS_AT
from agent_zoo.core.lean.base import Affine, LeanLstm, LeanNetwork
from agent_zoo.network import Model, ModelOutput
from nmmo_common.compute.compile_cache import cached_njit
from nmmo_sim.actions import HEADS, PointerTarget
from nmmo_sim.game import ENTITY_COLUMNS, ITEM_COLUMNS, ITEM_TYPES, PRICES, VIEW_SIDE, VISION, ItemColumn

_ITEM_TYPE = int(ItemColumn.TYPE_ID)
_FIRST_AMOUNT = int(ItemColumn.LEVEL)  # Every column from this one on is an amount.
_NUM_AMOUNTS = ITEM_COLUMNS - _FIRST_AMOUNT
ITEM_BASIS = ITEM_TYPES + _NUM_AMOUNTS

_KERNEL_SIDE = 3
_IMAGE_SIDE = VIEW_SIDE - 2  # after the first convolution

_NUM_POINTING = len(POINTING_HEADS)
_POINTS_AT_ENTITIES = POINTS_AT[POINTING_HEADS] == PointerTarget.ENTITIES
# For each pointing head, its number among the heads that point at the same kind of row
_NUMBER_IN_KIND = np.where(_POINTS_AT_ENTITIES, _POINTS_AT_ENTITIES.cumsum(), (~_POINTS_AT_ENTITIES).cumsum()) - 1
_ENTITY_HEADS = np.flatnonzero(_POINTS_AT_ENTITIES)

# The last layer gives the queries for items, the logits of the styles, the moves and the prices, and the value.
_STYLES, _MOVES, *_ = (HEADS[head].options for head in FIXED_HEADS)
_FIRST_STYLE = (_NUM_POINTING - len(_ENTITY_HEADS)) * ITEM_BASIS
_FIRST_MOVE = _FIRST_STYLE + _STYLES
_FIRST_PRICE = _FIRST_MOVE + _MOVES


@cached_njit
def _item_basis(items: np.ndarray) -> np.ndarray:
    basis = np.zeros((len(items), ITEM_BASIS), np.float32)
    for row in range(len(items)):
        basis[row, items[row, _ITEM_TYPE]] = 1
        for amount in range(_NUM_AMOUNTS):
            basis[row, ITEM_TYPES + amount] = items[row, _FIRST_AMOUNT + amount]
    return basis


def item_matrix(encode: Callable[[Tensor], Tensor]) -> Tensor:
    """Return the matrix [ITEM_BASIS, row width] whose product with an item's basis is what `encode` makes of it."""
    of_each_type = torch.zeros(ITEM_TYPES, ITEM_COLUMNS, dtype=torch.int16)
    of_each_type[:, _ITEM_TYPE] = torch.arange(ITEM_TYPES)
    by_type = encode(of_each_type)

    # An amount's row is a difference, which a large amount keeps clear of rounding.
    amounts = torch.full((ITEM_COLUMNS,), 1024, dtype=torch.int16)
    amounts[ItemColumn.EQUIPPED] = 1
    with_one_amount = encode(amounts.diag()[_FIRST_AMOUNT:])
    by_amount = (with_one_amount - by_type[0]) / amounts[_FIRST_AMOUNT:, None]
    return torch.cat([by_type, by_amount])


@cached_njit
def _convolve_by_lookup(tiles: np.ndarray, by_pattern: np.ndarray, by_position: np.ndarray) -> np.ndarray:
    """Return the first convolution after its ReLU, [N, 13, 13, channels], from the tables of `LeanTiles`."""
    channels = by_position.shape[2]
    images = np.empty((len(tiles), _IMAGE_SIDE, _IMAGE_SIDE, channels), np.float32)
    patterns = np.empty((VIEW_SIDE, _IMAGE_SIDE), np.uint32)
    for agent in range(len(tiles)):
        for row in range(VIEW_SIDE):
            for col in range(_IMAGE_SIDE):
                left, middle, right = tiles[agent, row, col], tiles[agent, row, col + 1], tiles[agent, row, col + 2]
                patterns[row, col] = (left * MATERIALS + middle) * MATERIALS + right

        for row in range(_IMAGE_SIDE):
            for col in range(_IMAGE_SIDE):
                top = by_pattern[patterns[row, col], 0]
                centre = by_pattern[patterns[row + 1, col], 1]
                bottom = by_pattern[patterns[row + 2, col], 2]
                for channel in range(channels):
                    total = by_position[row, col, channel] + top[channel] + centre[channel] + bottom[channel]
                    images[agent, row, col, channel] = max(total, np.float32(0))
    return images


class LeanTiles:
    """A tile encoder whose first convolution is looked up, by the materials of each three tiles side by side.

    That convolution must be linear in the one-hot materials, and may add something for each position in the view.
    """

    def __init__(self, encoder: TileEncoder) -> None:
        # The tables are read off the encoder itself, from views of material 0 with each material in the middle.
        views = torch.zeros(MATERIALS, VIEW_SIDE, VIEW_SIDE, dtype=torch.uint8)
        views[:, VISION, VISION] = torch.arange(MATERIALS)
        no_rows = torch.zeros(MATERIALS, ENTITY_COLUMNS, dtype=torch.int16)
        images = encoder.first_convolution(views.flatten(1), no_rows).permute(0, 2, 3, 1)
        self._by_position = images[0].contiguous().numpy()

        # The outputs around a tile see it through the kernel's taps in reverse order.
        around = slice(VISION - _KERNEL_SIDE + 1, VISION + 1)
        taps = (images - images[0])[:, around, around].flip(1, 2)  # [materials, kernel rows, kernel columns, channels]
        left, middle, right = taps.unbind(2)
        by_pattern = left[:, None, None] + middle[:, None] + right
        self._by_pattern = by_pattern.flatten(0, 2).contiguous().numpy()

        self._agents_at_once = encoder.agents_at_once
        self._weight = encoder.conv_2.weight.contiguous(memory_format=torch.channels_last)
        self._bias = encoder.conv_2.bias
        # The images keep their channels last, so the linear layer's inputs are put in that order too.
        matrix, bias = Affine.of(encoder.linear)
        by_channel = matrix.unflatten(0, (encoder.conv_2.out_channels, -1))
        self._linear = Affine(by_channel.transpose(0, 1).flatten(0, 1), bias)

    def __call__(self, tiles: Tensor) -> Tensor:
        images = [self._convolve(piece) for piece in tiles.split(self._agents_at_once)]
        return self._linear(images[0] if len(images) == 1 else torch.cat(images))

    def _convolve(self, tiles: Tensor) -> Tensor:
        views = tiles.numpy().reshape(-1, VIEW_SIDE, VIEW_SIDE)
        images = torch.from_numpy(_convolve_by_lookup(views, self._by_pattern, self._by_position))
        images = functional.conv2d(images.permute(0, 3, 1, 2), self._weight, self._bias).relu_()
        return images.permute(0, 2, 3, 1).flatten(1)


@functools.partial(cached_njit, fastmath=True)
def _short_logits(
    legal: np.ndarray,
    pointer_slot: np.ndarray,
    pointer_row: np.ndarray,
    outputs: np.ndarray,
    items: np.ndarray,
    asking: np.ndarray,
    entity_queries: np.ndarray,
    targets: np.ndarray,
) -> np.ndarray:
    """Return the logits of the ten short heads. `entity_queries` has a row only for each of the agents in `asking`."""
    num_slots = legal.shape[2]
    logits = np.zeros(legal.shape, np.float32)
    for agent in range(len(legal)):
        for style in range(_STYLES):
            logits[agent, _NUM_POINTING, style] = outputs[agent, _FIRST_STYLE + style]
        for move in range(_MOVES):
            logits[agent, _NUM_POINTING + 1, move] = outputs[agent, _FIRST_MOVE + move]

    flat = logits.ravel()
    for pointer, slot in enumerate(pointer_slot):
        if slot == len(flat):
            break  # The rest are padding.
        agent, head = divmod(slot // num_slots, legal.shape[1])
        if _POINTS_AT_ENTITIES[head]:
            query = entity_queries[np.searchsorted(asking, agent), _NUMBER_IN_KIND[head]]
            row = targets[pointer_row[pointer]]
        else:
            query = outputs[agent, _NUMBER_IN_KIND[head] * ITEM_BASIS :]
            row = items[pointer_row[pointer] - len(targets)]
        total = np.float32(0)
        for column in range(len(row)):
            total += query[column] * row[column]
        flat[slot] = total

    is_legal = legal.ravel()
    for slot in range(len(flat)):
        flat[slot] = flat[slot] if is_legal[slot] else np.float32(ILLEGAL)
    return logits


@cached_njit
def _price_logits(legal: np.ndarray, outputs: np.ndarray) -> np.ndarray:
    logits = np.empty(legal.shape, np.float32)
    for agent in range(len(legal)):
        for head in range(legal.shape[1]):
            unmasked = outputs[agent, _FIRST_PRICE + head * PRICES :]
            for price in range(PRICES):
                logits[agent, head, price] = unmasked[price] if legal[agent, head, price] else np.float32(ILLEGAL)
    return logits


class LeanPublished(LeanNetwork):
    """A lean network that has `Model`'s LSTM, heads and value. A subclass defines `encode`.

    Args:
        network: The network that it stands in for.
        items: Its `item_matrix`.
    """

    def __init__(self, network: Model, items: Tensor) -> None:
        self._lstm = LeanLstm(network.lstm) if network.state_size else None
        matrix, bias = (part.unflatten(-1, (_NUM_POINTING, -1)) for part in Affine.of(network.heads.queries))

        self._entity_queries = Affine(matrix[:, _POINTS_AT_ENTITIES].flatten(1), bias[_POINTS_AT_ENTITIES].flatten())
        # A query for items is taken back through the items' encoding, so that it can multiply their bases.
        item_queries = [(part[..., ~_POINTS_AT_ENTITIES, :] @ items.T).flatten(-2) for part in (matrix, bias)]
        layers = [item_queries, Affine.of(network.heads.fixed), Affine.of(network.value)]
        self._outputs = Affine(*(torch.cat(parts, dim=-1) for parts in zip(*layers, strict=True)))

    @abstractmethod
    def encode(self, batch: Batch, tasks: Tensor, items: Tensor) -> tuple[Tensor, Tensor]:
        """Return the `trunk` and the `targets` of the network's `Encoding`. `items` has the basis of each item."""

    def __call__(self, batch: Batch, tasks: Tensor, state: Tensor) -> ModelOutput:
        items = _item_basis(batch.items.numpy())
        hidden, targets = self.encode(batch, tasks, torch.from_numpy(items))
        if self._lstm:
            hidden, state = self._lstm(hidden, state)
        outputs = self._outputs(hidden)

        # Few agents have an entity within reach, and only those need queries for entities.
        legal = batch.short_legal.numpy()
        asking = np.flatnonzero(legal[:, _ENTITY_HEADS, 1].any(1))
        entity_queries = self._entity_queries(hidden.index_select(0, torch.from_numpy(asking)))
        short = _short_logits(
            legal,
            batch.pointer_slot.numpy(),
            batch.pointer_row.numpy(),
            outputs.numpy(),
            items,
            asking,
            entity_queries.numpy().reshape(len(asking), len(_ENTITY_HEADS), targets.shape[1]),
            targets.numpy(),
        )
        prices = _price_logits(batch.price_legal.numpy(), outputs.numpy())
        return ModelOutput(ActionDistribution(torch.from_numpy(short), torch.from_numpy(prices)), outputs[:, -1], state)
