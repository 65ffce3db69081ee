"""A plain PufferLib policy. Only the last line, which makes it an agent's network, is particular to nmmo-lab."""

from typing import Any

import pufferlib.emulation
import pufferlib.models
from torch import Tensor, nn

from nmmo_lab.adapters.puffer_policy import puffer_network

NUM_TILES = 15 * 15
NUM_MATERIALS = 16
MATERIAL_COLUMN = 2  # A tile is (row, column, material).


class TilePolicy(pufferlib.models.Policy):
    """A policy that sees only the materials of the tiles in view."""

    def __init__(self, env: Any, width: int) -> None:
        super().__init__(env)
        self.tiles = nn.Linear(NUM_TILES * NUM_MATERIALS, width)
        self.value = nn.Linear(width, 1)
        self.heads = nn.ModuleList(nn.Linear(width, num_options) for num_options in env.single_action_space.nvec)

    def encode_observations(self, flat_observations: Tensor) -> tuple[Tensor, None]:
        """Return a hidden vector for each agent, and PufferLib's `lookup`, which this policy does not need."""
        observations = pufferlib.emulation.unpack_batched_obs(flat_observations, self.unflatten_context)
        materials = observations["Tile"][..., MATERIAL_COLUMN].long()  # [agents, tiles]
        one_hot = nn.functional.one_hot(materials, NUM_MATERIALS).flatten(1).float()
        return self.tiles(one_hot).relu(), None

    def decode_actions(self, hidden: Tensor, lookup: None) -> tuple[list[Tensor], Tensor]:
        """Return the logits of each head, and the value. nmmo-lab masks the illegal options."""
        logits = [head(hidden) for head in self.heads]
        return logits, self.value(hidden)


Network = puffer_network(TilePolicy, width=64)
