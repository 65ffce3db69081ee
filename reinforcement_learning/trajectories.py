"""What a collector hands to a learner."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from torch import Tensor

from agent_zoo.core.inputs.store import ObservationStore


class TeamShape(NamedTuple):
    size: int  # of the largest team
    state_width: int


class TeamTrajectories(NamedTuple):
    """The same play with a row for each tick of each team, ordered by team and then by time.

    A team goes on for as long as any member does. In a game without teams, each agent is one.
    """

    members: Tensor  # [team steps, team size]: each one's step in the trajectories, or -1 if it is dead
    team_step: Tensor  # the reverse: for each step of an agent, its row here
    state: Tensor  # the global state
    next_state: Tensor
    reward: Tensor  # the sum of the members'
    terminated: Tensor  # the last of them died, or the game was decided
    continues: Tensor  # the next row is the same team's next tick

    def by_member(self, values: Tensor) -> Tensor:
        """From [steps] to [team steps, team size], with 0 for the dead."""
        return values[self.members].masked_fill_(self.members < 0, 0)


@dataclass(frozen=True)
class Trajectories:
    """Steps of living agents, ordered by seat and then by time. Each tensor has a row a step, unless it says otherwise.

    They last until the next `collect`, which reuses the memory of their inputs.
    """

    inputs: ObservationStore  # `inputs.batch(observation[steps])` is the model's input for some steps
    observation: Tensor  # its number in `inputs`
    next_observation: Tensor  # the same agent's a tick later, the final one included; any, where `terminated`
    slots: Tensor  # [steps, heads]: the action, as the network numbers it
    log_prob: Tensor  # of the action, under the policy that took it
    value: Tensor
    next_value: Tensor  # of the next observation, or 0 where `terminated`
    reward: Tensor
    terminated: Tensor  # the agent died, or its game was decided
    truncated: Tensor  # it lives, but the episode or the rollout ends here

    # A sequence is a run of one life's steps, at most `bptt_horizon` of them. These have a row a sequence.
    sequence_starts: np.ndarray
    sequence_lengths: np.ndarray
    sequence_states: Tensor  # the recurrent state at its start

    teams: TeamTrajectories | None = None  # for a learner with `uses_teams`

    def __len__(self) -> int:
        return len(self.reward)

    def require_teams(self) -> TeamTrajectories:
        assert self.teams is not None, "Only a learner whose class sets `uses_teams = True` is given teams."
        return self.teams

    def agents(self, field: str) -> Tensor:
        """A field of each step's AGENT_DTYPE record, such as "task"."""
        return self.inputs.agents[field][self.observation]
