"""Reading upstream's checkpoints, which are whole pickled modules.

The unpickler builds only tensors and inert stand-ins for the modules, so it needs no pufferlib and runs nothing in the
file. The tables below then give each weight the name that it has in our network.
"""

from collections import OrderedDict
from collections.abc import Iterator
from pathlib import Path
from types import SimpleNamespace
from typing import Any, ClassVar

import torch
from torch import Tensor

from agent_zoo.core.actions.heads import FIXED_HEADS
from agent_zoo.core.actions.slots import POINTING_HEADS
from agent_zoo.settings import Shape
from curriculum_generation.curriculum import FILE_ENCODER
from nmmo_common.errors import UserError
from nmmo_common.inert_pickle import InertObject, InertUnpickler
from nmmo_sim.actions import Head
from nmmo_sim.game import VIEW_SIDE, Material

# The name of each head's layer in upstream's action decoder.
_HEAD_LAYERS = {
    Head.ATTACK_STYLE: "attack_style",
    Head.ATTACK_TARGET: "attack_target",
    Head.BUY_ITEM: "market_buy",
    Head.DESTROY_ITEM: "inventory_destroy",
    Head.GIVE_ITEM: "inventory_give_item",
    Head.GIVE_TARGET: "inventory_give_player",
    Head.GOLD_AMOUNT: "gold_quantity",
    Head.GOLD_TARGET: "gold_target",
    Head.MOVE: "move",
    Head.SELL_ITEM: "inventory_sell",
    Head.SELL_PRICE: "inventory_price",
    Head.USE_ITEM: "inventory_use",
}

# These map our layers to upstream's. Each layer has a weight and a bias.
_COMMON_LAYERS = {
    "tiles.conv_1": "tile_encoder.tile_conv_1",
    "tiles.conv_2": "tile_encoder.tile_conv_2",
    "tiles.linear": "tile_encoder.tile_fc",
    "trunk": "proj_fc",
    "value": "value_head",
}
_PLAIN_ROW_LAYERS = {
    "target": "player_encoder.agent_fc",
    "own": "player_encoder.my_agent_fc",
    "item": "item_encoder.fc",
}
_CONTEXT = ("inventory", "market", "task")
_LAYERS = {
    "neurips23_start_kit": _PLAIN_ROW_LAYERS | {"market": "market_encoder.fc", "task": "task_encoder.fc"},
    "takeru": _PLAIN_ROW_LAYERS | {f"context.{part}": f"{part}_encoder.fc" for part in _CONTEXT},
    "yaofeng": {
        "tiles.residual_1": "tile_encoder.tile_resnet.model.0",
        "tiles.norm_1": "tile_encoder.tile_resnet.model.1",
        "tiles.residual_2": "tile_encoder.tile_resnet.model.3",
        "tiles.norm_2": "tile_encoder.tile_resnet.model.4",
        "tile_norm": "tile_encoder.tile_norm",
        "entity.0": "player_encoder.agent_mlp.model.0",
        "entity.2": "player_encoder.agent_mlp.model.2",
        "target.0": "player_encoder.agent_fc",
        "target.1": "player_encoder.agent_norm",
        "own.0": "player_encoder.my_agent_fc",
        "own.1": "player_encoder.my_agent_norm",
        "item.0": "item_encoder.item_mlp.model.0",
        "item.2": "item_encoder.item_mlp.model.2",
        "item.3": "item_encoder.item_norm",
        **{f"context.{part}.0": f"{part}_encoder.fc" for part in _CONTEXT},
        **{f"context.{part}.1": f"{part}_encoder.norm" for part in _CONTEXT},
    },
}
# These map our embedding tables to upstream's, with the first row and the number of rows that are ever read.
_ITEM_CODES = {"item_features.codes.table.weight": ("item_encoder.embedding", 0, 256)}
_TABLES = {
    "neurips23_start_kit": {
        "tiles.rows": ("tile_encoder.embedding", 0, VIEW_SIDE),
        "tiles.cols": ("tile_encoder.embedding", 256, VIEW_SIDE),
        "tiles.materials": ("tile_encoder.embedding", 512, len(Material)),
    },
    "takeru": {
        "tiles.materials": ("tile_encoder.embedding", 0, len(Material)),
        "entity_features.codes.table.weight": ("player_encoder.embedding", 0, 256),
        **_ITEM_CODES,
    },
    "yaofeng": {
        "tiles.materials": ("tile_encoder.type_embedding", 0, len(Material)),
        "entity_features.codes.table.weight": ("player_encoder.embedding", 0, 512),
        **_ITEM_CODES,
    },
}
# The agent that each of upstream's classes belongs to.
_NETWORK_CLASSES = {
    "neurips23_start_kit.baseline_policy.Baseline": "neurips23_start_kit",
    "takeru.policy.ReducedModelV2": "takeru",
    "yaofeng.policy.Policy": "yaofeng",
}
_TENSORS_PER_LSTM_LAYER = 4


def is_upstream_file(path: Path) -> bool:
    """Return whether the archive pickles objects, as opposed to plain data and tensors."""
    try:
        return bool(torch.serialization.get_unsafe_globals_in_checkpoint(path))
    except Exception:  # It is damaged, or it is TorchScript, which torch would run. The safe loader refuses both.
        return False


def read_upstream_policy(path: Path) -> dict[str, Any]:
    """Return what one of our files would hold for the same policy, but for the reward settings."""
    pickle_module = SimpleNamespace(Unpickler=_Unpickler, __name__="inert")
    try:
        return _convert(torch.load(path, map_location="cpu", pickle_module=pickle_module, weights_only=False))
    except UserError as error:
        raise UserError(f"{path}: {error}") from None
    except Exception as error:  # A damaged pickle can raise nearly anything.
        raise UserError(f"{path} is not a policy file of ours or of upstream's, or is damaged.") from error


def rename_weights(network: str, theirs: dict[str, Tensor]) -> dict[str, Tensor]:
    """Return the weights of one of upstream's networks under our names, but for those of the LSTM."""
    weights = {}
    for kind in ("weight", "bias"):
        for our_layer, their_layer in (_COMMON_LAYERS | _LAYERS[network]).items():
            weights[f"{our_layer}.{kind}"] = theirs[f"{their_layer}.{kind}"]
        # Upstream has a layer for each head, where we have two layers in all.
        for our_layer, heads in (("heads.queries", POINTING_HEADS), ("heads.fixed", FIXED_HEADS)):
            parts = [theirs[f"action_decoder.layers.{_HEAD_LAYERS[head]}.{kind}"] for head in heads]
            weights[f"{our_layer}.{kind}"] = torch.cat(parts)
    for our_table, (their_table, first_row, num_rows) in _TABLES[network].items():
        weights[our_table] = theirs[f"{their_table}.weight"][first_row : first_row + num_rows]
    return weights


def _rebuild_tensor(storage: Any, offset: int, size: Any, stride: Any, *_unused: Any) -> Tensor:
    """Build a tensor as torch does, but without the file's gradient flag, hooks or metadata."""
    return torch._utils._rebuild_tensor_v2(storage, offset, size, stride, False, OrderedDict())


class _Unpickler(InertUnpickler):
    """An unpickler that builds tensors and ordered dicts, and makes an inert object of everything else."""

    trusted: ClassVar = {
        ("collections", "OrderedDict"): OrderedDict,
        ("torch._utils", "_rebuild_tensor_v2"): _rebuild_tensor,
        ("torch._utils", "_rebuild_parameter"): lambda tensor, *_unused: tensor,
    }


def _modules(module: InertObject, prefix: str = "") -> Iterator[tuple[str, InertObject]]:
    """Yield a pickled module and all its descendants, each with the prefix of its parameters' names."""
    yield prefix, module
    for name, child in module.state["_modules"].items():
        if child is not None:
            yield from _modules(child, f"{prefix}{name}.")


def _parameters(module: InertObject) -> dict[str, Tensor]:
    """Return what `named_parameters` would give for a pickled module."""
    parameters = {}
    for prefix, child in _modules(module):
        for name, tensor in child.state["_parameters"].items():
            parameters[prefix + name] = tensor
    return parameters


def _find_network(root: InertObject) -> tuple[str, InertObject]:
    """Return the network that PufferLib's wrappers enclose, and the name of its agent."""
    by_class = {}
    for _, module in _modules(root):
        class_path = f"{module.module}.{type(module).__name__}"
        by_class[class_path.removeprefix("agent_zoo.")] = module
    for class_path, agent in _NETWORK_CLASSES.items():
        if class_path in by_class:
            return agent, by_class[class_path]
    raise UserError(f"Its network is none of upstream's: {', '.join(_NETWORK_CLASSES)}.")


def _convert(root: InertObject) -> dict[str, Any]:
    """Return the content of a policy file for a pickled module, whose sizes are read from its weights."""
    agent, network = _find_network(root)
    theirs = _parameters(network)
    lstm = {name.rpartition(".")[2]: tensor for name, tensor in _parameters(root).items() if "recurrent." in name}

    width, task_width = theirs["task_encoder.fc.weight"].shape
    lstm_layers = len(lstm) // _TENSORS_PER_LSTM_LAYER
    shape = Shape(
        width=width,
        row_width=len(theirs["player_encoder.agent_fc.weight"]),
        task_width=task_width,
        lstm_width=lstm["weight_hh_l0"].shape[1] if lstm_layers else 0,
        lstm_layers=lstm_layers,
    )
    return {
        "agent": "hybrid" if agent == "takeru" and lstm_layers else agent,
        "agent_step": None,
        "task_encoder": FILE_ENCODER,
        "shape": shape._asdict(),
        "weights": rename_weights(agent, theirs) | {f"lstm.{name}": tensor for name, tensor in lstm.items()},
    }
