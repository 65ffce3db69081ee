"""Making and loading the networks that a team learner has besides the agent's: mixers and critics."""

from collections.abc import Callable, Mapping, Sequence
from typing import TypeVar

import torch
from torch import Tensor, nn

from nmmo_common.errors import UserError
from reinforcement_learning.trajectories import TeamShape

Network = TypeVar("Network", bound=nn.Module)


def seeded(seed: int, make: Callable[[], Network]) -> Network:
    """Return the network that `make` builds with torch seeded by `seed`. torch's generator is left as it was."""
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(seed)
        return make()


def require_same_teams(
    saved_teams: Sequence[int], teams: TeamShape, saved_weights: Mapping[str, Tensor], network: nn.Module
) -> None:
    """Refuse to continue a run whose saved critic or mixer does not fit `network`, and say what has changed."""
    saved = TeamShape(*saved_teams)
    way_out = "Go back to the run's settings, or start a new run with --init-from one of its policies."
    if saved.size != teams.size:
        raise UserError(f"The run has learned for teams of {saved.size}, and these have {teams.size}. {way_out}")
    if saved.state_width != teams.state_width:
        raise UserError(f"The run's global state was for another number of games than env.game has. {way_out}")
    if any(saved_weights[name].shape != weight.shape for name, weight in network.state_dict().items()):
        raise UserError(f"The run's {type(network).__name__.lower()} has other sizes than these settings. {way_out}")
