"""Making and loading the networks that a team learner has besides the agent's: mixers and critics."""

from collections.abc import Callable, Mapping, Sequence
from typing import TypeVar

import torch
from torch import Tensor, nn

from nmmo_common.errors import UserError
from reinforcement_learning.trajectories import TeamShape

Network = TypeVar("Network", bound=nn.Module)


def seeded(seed: int, make: Callable[[], Network]) -> Network:
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(seed)
        return make()


def require_same_teams(
    saved: Sequence[int], teams: TeamShape, weights: Mapping[str, Tensor], network: nn.Module
) -> None:
    way_out = "Go back to the run's settings, or start a new run with --init-from one of its policies."
    if (before := TeamShape(*saved)).size != teams.size:
        raise UserError(f"The run has learned for teams of {before.size}, and these have {teams.size}. {way_out}")
    if before != teams:
        raise UserError(f"The run's global state was for another number of games than env.game has. {way_out}")
    if any(weights[name].shape != own.shape for name, own in network.state_dict().items()):
        raise UserError(f"The run's {type(network).__name__.lower()} has other sizes than these settings. {way_out}")
