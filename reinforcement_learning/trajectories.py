"""The experience that a collector hands to a learner."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from torch import Tensor

from agent_zoo.core.inputs.store import ObservationStore


@dataclass(frozen=True)
class Trajectories:
    """The steps of one rollout, where a step is one tick of one living agent.

    Agents die at different times, so there is no grid of [time, agents] and no padding. The steps lie end to end,
    ordered by seat and then by time. Each life is cut into sequences of at most `bptt_horizon` steps, through which
    gradients flow. Trajectories hold good until the next `collect`, which reuses the memory of their inputs.

    Attributes:
        inputs: The stored observations. `inputs.batch(observation[steps])` is the model's input for some steps.
        observation: [steps] The number in `inputs` of the observation that was acted on.
        next_observation: [steps] The number of the same agent's observation a tick later, which is stored after a
            truncation too. It means nothing where `terminated`.
        slots: [steps, heads] The action, as the network numbers it.
        log_prob: [steps] The action's log-probability under the policy that took it.
        value: [steps] The value estimate of the observation.
        next_value: [steps] The value estimate of the next observation, or 0 where `terminated`. So a truncated step
            bootstraps from the observation on which its episode or the rollout ended.
        reward: [steps] The reward, as the agent's reward wrapper shapes it.
        terminated: [steps] Whether the agent died or its game was decided, so that no more reward can come.
        truncated: [steps] Whether the episode or the rollout ends here, although the agent could have played on.
        sequence_starts: [sequences] The first step of each sequence.
        sequence_lengths: [sequences] Its number of steps.
        sequence_states: [sequences, state size] The recurrent state at its start, on the network's device.
        teams: The same play by team, for a learner that asks for it.
    """

    inputs: ObservationStore
    observation: Tensor
    next_observation: Tensor
    slots: Tensor
    log_prob: Tensor
    value: Tensor
    next_value: Tensor
    reward: Tensor
    terminated: Tensor
    truncated: Tensor

    sequence_starts: np.ndarray
    sequence_lengths: np.ndarray
    sequence_states: Tensor

    teams: "TeamTrajectories | None" = None

    def __len__(self) -> int:
        """Return the number of steps."""
        return len(self.reward)

    def require_teams(self) -> "TeamTrajectories":
        """Return `teams`, which must have been collected."""
        assert self.teams is not None, "Only a learner whose class sets `uses_teams = True` is given teams."
        return self.teams

    def agents(self, field: str) -> Tensor:
        """Return a field of each step's `AGENT_DTYPE` record, such as "task" or "tick"."""
        return self.inputs.agents[field][self.observation]


class TeamShape(NamedTuple):
    """The sizes that a central critic or a mixer is built for."""

    size: int  # the members of the largest team
    state_width: int  # the numbers in a global state


class TeamTrajectories(NamedTuple):
    """A rollout with a row for each tick of each team, ordered by team and then by time.

    A team goes on for as long as any of its members does. In a game without teams, each agent is a team of one.

    Attributes:
        members: [team steps, team size] Each member's step in the `Trajectories`, or -1 if it is dead.
        team_step: [steps] The reverse: for each step of an agent, its team's row here.
        state: [team steps, state width] The global state, from the team's side.
        next_state: [team steps, state width] The global state a tick later.
        reward: [team steps] The sum of the members' rewards.
        terminated: [team steps] Whether the last member died, or the game was decided.
        continues: [team steps] Whether the next row is the same team's next tick.
    """

    members: Tensor
    team_step: Tensor
    state: Tensor
    next_state: Tensor
    reward: Tensor
    terminated: Tensor
    continues: Tensor

    def by_member(self, values: Tensor) -> Tensor:
        """Rearrange `values` from [steps] to [team steps, team size], with 0 for the dead."""
        return values[self.members].masked_fill_(self.members < 0, 0)
