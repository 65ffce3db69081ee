"""A small recurrent RLModule that reads nmmo's observation table by table, and obeys its masks."""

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

Observation = dict[str, Any]
LstmState = dict[str, Tensor]  # The hidden state is "h", and the cell state is "c".

# The tables of an observation, by what the heads that choose one of their rows point at.
_TABLES = {PointerTarget.ENTITIES: "Entity", PointerTarget.INVENTORY: "Inventory", PointerTarget.MARKET: "Market"}
_OPTIONAL_KEYS = ("Game", "Communication")
_MATERIAL_COLUMN = 2  # A tile is (row, column, material).
_ROW_WIDTH = 16
_DEFAULT_WIDTH = 128


class NmmoModule(TorchRLModule, ValueFunctionAPI, TargetNetworkAPI):
    """A small LSTM policy for `NmmoMultiAgentEnv`, with masked and pointing heads, for PPO, APPO and IMPALA.

    It reads `Game` and `Communication`, and sends tokens, where the game has them. Its `model_config` takes `width`,
    which is 128 by default, and RLlib's `max_seq_len`.

    Example:
        >>> spec = RLModuleSpec(NmmoModule, model_config={"width": 32, "max_seq_len": 8})
    """

    def setup(self) -> None:
        options_per_head = self.action_space.nvec.tolist()
        self.action_dist_cls = TorchMultiCategorical.get_partial_dist_cls(input_lens=options_per_head)
        self._width = self.model_config.get("width", _DEFAULT_WIDTH)
        self.network = _Network(self.observation_space, self._width)

    def get_initial_state(self) -> dict[str, np.ndarray]:
        return {"h": np.zeros(self._width, np.float32), "c": np.zeros(self._width, np.float32)}

    def _forward(self, batch: dict[str, Any], **others: Any) -> dict[str, Any]:
        logits, _, state = self.network(batch[Columns.OBS], batch[Columns.STATE_IN])
        return {Columns.ACTION_DIST_INPUTS: logits, Columns.STATE_OUT: state}

    def _forward_train(self, batch: dict[str, Any], **others: Any) -> dict[str, Any]:
        # RLlib hands the embeddings to `compute_values`, which then need not run the network again.
        logits, hidden, state = self.network(batch[Columns.OBS], batch[Columns.STATE_IN])
        return {Columns.ACTION_DIST_INPUTS: logits, Columns.STATE_OUT: state, Columns.EMBEDDINGS: hidden}

    def compute_values(self, batch: dict[str, Any], embeddings: Tensor | None = None) -> Tensor:
        if embeddings is None:
            _, embeddings, _ = self.network(batch[Columns.OBS], batch[Columns.STATE_IN])
        return self.network.value(embeddings).squeeze(-1)

    # Only APPO uses a target network.

    def make_target_networks(self) -> None:
        self._target = make_target_network(self.network)

    def get_target_network_pairs(self) -> list[tuple[nn.Module, nn.Module]]:
        return [(self.network, self._target)]

    def forward_target(self, batch: dict[str, Any]) -> dict[str, Any]:
        logits, _, _ = self._target(batch[Columns.OBS], batch[Columns.STATE_IN])
        return {TARGET_NETWORK_ACTION_DIST_INPUTS: logits}


class _Network(nn.Module):
    """The encoder, LSTM and heads of `NmmoModule`. Every array of an observation starts with `[sequences, ticks]`."""

    def __init__(self, space: Any, width: int) -> None:
        super().__init__()
        self.head_specs = heads_of(Extras(communication="Communication" in space.spaces))
        self.tiles = nn.Linear(VIEW_TILES * blocks.MATERIALS, width)
        self.task = nn.Linear(space["Task"].shape[0], width)
        self.own = nn.Linear(ENTITY_COLUMNS + len(_TABLES) * _ROW_WIDTH, width)
        self.entity = nn.Linear(ENTITY_COLUMNS, _ROW_WIDTH)
        self.item = nn.Linear(ITEM_COLUMNS + ITEM_TYPES, _ROW_WIDTH)
        self.lstm = nn.LSTM(width, width, batch_first=True)
        self.value = nn.Linear(width, 1)
        # A pointing head gives a query to compare with each row's vector. Any other gives its logits.
        self.heads = nn.ModuleList(
            nn.Linear(width, _ROW_WIDTH if spec.points_at else spec.options) for spec in self.head_specs
        )
        self.extras = nn.ModuleDict(
            {key: nn.Linear(math.prod(space[key].shape), width) for key in _OPTIONAL_KEYS if key in space.spaces}
        )

    def forward(self, observation: Observation, state: LstmState) -> tuple[Tensor, Tensor, LstmState]:
        """Return the logits of all the heads end to end, the LSTM's output, and its next state."""
        entities = observation["Entity"].float()
        own_row = _own_row(entities, observation["AgentId"])
        row_vectors = self._encode_rows(observation, entities, own_row)
        trunk = self._encode_trunk(observation, own_row, row_vectors)

        # torch's LSTM has an axis of layers in its state, and RLlib has none.
        hidden, (h, c) = self.lstm(trunk, (state["h"][None], state["c"][None]))
        logits = self._masked_logits(hidden, row_vectors, observation["ActionTargets"])
        return logits, hidden, {"h": h[0], "c": c[0]}

    def _encode_rows(self, observation: Observation, entities: Tensor, own_row: Tensor) -> dict[str, Tensor]:
        """Return a vector for each row of each table. An entity's position is taken relative to the agent's own."""
        position_columns = torch.tensor([EntityColumn.ROW, EntityColumn.COL], device=own_row.device)
        is_position = blocks.one_hot(position_columns, ENTITY_COLUMNS).sum(0)
        relative_entities = entities - (own_row * is_position)[..., None, :]
        row_vectors = {"Entity": self.entity(_squash(relative_entities)).relu()}
        for table in ("Inventory", "Market"):
            items = observation[table]
            item_types = blocks.one_hot(items[..., ItemColumn.TYPE_ID], ITEM_TYPES)
            row_vectors[table] = self.item(torch.cat([_squash(items.float()), item_types], dim=-1)).relu()
        return row_vectors

    def _encode_trunk(self, observation: Observation, own_row: Tensor, row_vectors: dict[str, Tensor]) -> Tensor:
        """Return the LSTM's input: one vector for all that the agent sees, with each table max-pooled."""
        pooled_tables = []
        for table, vectors in row_vectors.items():
            is_used = observation[table][..., :1] != 0  # An empty row has the id 0.
            pooled_tables.append((vectors * is_used).amax(-2))

        materials = blocks.one_hot(observation["Tile"][..., _MATERIAL_COLUMN], blocks.MATERIALS)
        trunk = self.tiles(materials.flatten(-2))
        trunk = trunk + self.task(observation["Task"].float())
        trunk = trunk + self.own(torch.cat([_squash(own_row), *pooled_tables], dim=-1))
        # The tiles' fog column is not read, since `Game` shows the fog too.
        for key, layer in self.extras.items():
            trunk = trunk + layer(_squash(observation[key].float()).flatten(2))
        return trunk.relu()

    def _masked_logits(self, hidden: Tensor, row_vectors: dict[str, Tensor], masks: Observation) -> Tensor:
        """Return the logits of all the heads end to end, with `ILLEGAL` for each option that its mask closes."""
        all_logits = []
        for spec, head in zip(self.head_specs, self.heads, strict=True):
            if spec.points_at:
                query = head(hidden)
                row_scores = (row_vectors[_TABLES[spec.points_at]] @ query[..., None]).squeeze(-1)
                logits = nn.functional.pad(row_scores, (0, 1))  # The last option, to do nothing, scores 0.
            else:
                logits = head(hidden)
            is_legal = masks[spec.action][spec.argument] > 0
            all_logits.append(logits.where(is_legal, ILLEGAL))
        return torch.cat(all_logits, dim=-1)


def _own_row(entities: Tensor, agent_id: Tensor) -> Tensor:
    """Return the agent's own row of its table of entities, whose first column is the id."""
    num_sequences, num_ticks = entities.shape[:2]
    is_own = entities[..., :1] == agent_id.reshape(num_sequences, num_ticks, 1, 1)
    return (entities * is_own).sum(-2)


def _squash(numbers: Tensor) -> Tensor:
    """Bring nmmo's unscaled values to about 1 in size, by a logarithm that keeps their sign."""
    return numbers.sign() * numbers.abs().log1p() / 4
