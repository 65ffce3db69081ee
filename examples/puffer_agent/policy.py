from typing import Any

import pufferlib.emulation
import pufferlib.models
from torch import Tensor, nn

from nmmo_lab.adapters.puffer_policy import puffer_network


class TilePolicy(pufferlib.models.Policy):
    """Plain PufferLib: nothing in it is ours."""

    def __init__(self, env: Any, width: int) -> None:
        super().__init__(env)
        self.tiles, self.value = nn.Linear(225 * 16, width), nn.Linear(width, 1)
        self.heads = nn.ModuleList(nn.Linear(width, options) for options in env.single_action_space.nvec)

    def encode_observations(self, flat_observations: Tensor) -> tuple[Tensor, None]:
        observations = pufferlib.emulation.unpack_batched_obs(flat_observations, self.unflatten_context)
        materials = nn.functional.one_hot(observations["Tile"][..., 2].long(), 16)
        return self.tiles(materials.flatten(1).float()).relu(), None

    def decode_actions(self, hidden: Tensor, lookup: None) -> tuple[list[Tensor], Tensor]:
        return [head(hidden) for head in self.heads], self.value(hidden)


Network = puffer_network(TilePolicy, width=64)
