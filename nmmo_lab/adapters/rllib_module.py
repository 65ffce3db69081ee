"""A small recurrent RLModule that reads nmmo's observation as the structure that it is, and obeys its masks."""

import math
from typing import Any

import numpy as np
import torch
from ray.rllib.core.columns import Columns
from ray.rllib.core.distribution.torch.torch_distribution import TorchMultiCategorical
from ray.rllib.core.learner.utils import make_target_network
from ray.rllib.core.rl_module.apis import TARGET_NETWORK_ACTION_DIST_INPUTS, TargetNetworkAPI, ValueFunctionAPI
from ray.rllib.core.rl_module.torch import TorchRLModule
from torch import Tensor, nn

from agent_zoo import blocks
from agent_zoo.core.actions.heads import ILLEGAL
from nmmo_lab.adapters.spaces import heads_of
from nmmo_sim.actions import PointerTarget
from nmmo_sim.game import ENTITY_COLUMNS, ITEM_COLUMNS, ITEM_TYPES, VIEW_TILES, EntityColumn, ItemColumn
from nmmo_sim.padded import Extras

_TABLES = {PointerTarget.ENTITIES: "Entity", PointerTarget.INVENTORY: "Inventory", PointerTarget.MARKET: "Market"}
_ROW_WIDTH = 16


def _squashed(numbers: Tensor) -> Tensor:
    return numbers.sign() * numbers.abs().log1p() / 4


class _Network(nn.Module):
    """Every input starts with [sequences, ticks]."""

    def __init__(self, space: Any, width: int) -> None:
        super().__init__()
        task_size, self.specs = space["Task"].shape[0], heads_of(Extras(communication="Communication" in space.spaces))
        self.tiles, self.task = nn.Linear(VIEW_TILES * blocks.MATERIALS, width), nn.Linear(task_size, width)
        self.own = nn.Linear(ENTITY_COLUMNS + len(_TABLES) * _ROW_WIDTH, width)
        self.entity, self.item = nn.Linear(ENTITY_COLUMNS, _ROW_WIDTH), nn.Linear(ITEM_COLUMNS + ITEM_TYPES, _ROW_WIDTH)
        self.lstm, self.value = nn.LSTM(width, width, batch_first=True), nn.Linear(width, 1)
        self.heads = nn.ModuleList(nn.Linear(width, _ROW_WIDTH if h.points_at else h.options) for h in self.specs)
        keys = [key for key in ("Game", "Communication") if key in space.spaces]
        self.extras = nn.ModuleDict({key: nn.Linear(math.prod(space[key].shape), width) for key in keys})

    def forward(self, view: dict[str, Any], state: dict[str, Tensor]) -> tuple[Tensor, Tensor, dict[str, Tensor]]:
        entities, leading = view["Entity"].float(), view["Entity"].shape[:2]
        own = (entities * (entities[..., :1] == view["AgentId"].reshape(*leading, 1, 1))).sum(-2)
        place = blocks.one_hot(
            torch.tensor([EntityColumn.ROW, EntityColumn.COL], device=own.device), ENTITY_COLUMNS
        ).sum(0)
        rows = {"Entity": self.entity(_squashed(entities - (own * place)[..., None, :])).relu()}
        for table in ("Inventory", "Market"):
            kinds = blocks.one_hot(view[table][..., ItemColumn.TYPE_ID], ITEM_TYPES)
            rows[table] = self.item(torch.cat([_squashed(view[table].float()), kinds], dim=-1)).relu()
        pooled = [(vectors * (view[table][..., :1] != 0)).amax(-2) for table, vectors in rows.items()]
        trunk = self.tiles(blocks.one_hot(view["Tile"][..., 2], blocks.MATERIALS).flatten(-2))
        trunk = trunk + self.task(view["Task"].float()) + self.own(torch.cat([_squashed(own), *pooled], dim=-1))
        for key, layer in self.extras.items():  # `Game` has the fog too
            trunk = trunk + layer(_squashed(view[key].float()).flatten(2))
        hidden, (h, c) = self.lstm(trunk.relu(), (state["h"][None], state["c"][None]))

        logits = []
        for head, layer in zip(self.specs, self.heads, strict=True):
            scores = layer(hidden)
            if head.points_at:  # "do nothing" scores 0
                scores = nn.functional.pad((rows[_TABLES[head.points_at]] @ scores[..., None]).squeeze(-1), (0, 1))
            logits.append(scores.where(view["ActionTargets"][head.action][head.argument] > 0, ILLEGAL))
        return torch.cat(logits, dim=-1), hidden, {"h": h[0], "c": c[0]}


class NmmoModule(TorchRLModule, ValueFunctionAPI, TargetNetworkAPI):
    """For PPO, APPO and IMPALA. Its `model_config` takes `width` and RLlib's `max_seq_len`."""

    def setup(self) -> None:
        self.action_dist_cls = TorchMultiCategorical.get_partial_dist_cls(input_lens=self.action_space.nvec.tolist())
        self._width = self.model_config.get("width", 128)
        self.network = _Network(self.observation_space, self._width)

    def get_initial_state(self) -> dict[str, np.ndarray]:
        return {name: np.zeros(self._width, np.float32) for name in "hc"}

    def _forward(self, batch: dict[str, Any], **others: Any) -> dict[str, Any]:
        logits, _, state = self.network(batch[Columns.OBS], batch[Columns.STATE_IN])
        return {Columns.ACTION_DIST_INPUTS: logits, Columns.STATE_OUT: state}

    def _forward_train(self, batch: dict[str, Any], **others: Any) -> dict[str, Any]:
        logits, hidden, state = self.network(batch[Columns.OBS], batch[Columns.STATE_IN])
        return {Columns.ACTION_DIST_INPUTS: logits, Columns.STATE_OUT: state, Columns.EMBEDDINGS: hidden}

    def compute_values(self, batch: dict[str, Any], embeddings: Tensor | None = None) -> Tensor:
        if embeddings is None:
            _, embeddings, _ = self.network(batch[Columns.OBS], batch[Columns.STATE_IN])
        return self.network.value(embeddings).squeeze(-1)

    def make_target_networks(self) -> None:
        self._target = make_target_network(self.network)

    def get_target_network_pairs(self) -> list[tuple[nn.Module, nn.Module]]:
        return [(self.network, self._target)]

    def forward_target(self, batch: dict[str, Any]) -> dict[str, Any]:
        return {TARGET_NETWORK_ACTION_DIST_INPUTS: self._target(batch[Columns.OBS], batch[Columns.STATE_IN])[0]}
