"""Gathering steps a tick at a time, and sorting them into trajectories. It knows nothing of any game.

Play gives steps in the order of time, with many seats in each tick. A learner needs them in the order of seats, with
each life's steps together. So the steps are only appended during play, and are sorted once at the end.
"""

import functools
from collections.abc import Sequence
from typing import NamedTuple, TypeVar

import numpy as np
import torch
from torch import Tensor

from agent_zoo.core.inputs.store import ObservationStore
from nmmo_common.compute.device_functions import device_function
from nmmo_common.compute.kernels import Kernel
from nmmo_common.compute.tensors import launch_kernel, nonzero_rows
from reinforcement_learning.trajectories import TeamTrajectories, Trajectories


class RolloutObservations(NamedTuple):
    """Observations, in the order in which the observation store numbers them.

    One that the agent acted on is a step. The others are final: its episode was cut off, or the rollout closed.
    """

    seat: Tensor
    value: Tensor
    acted: Tensor


class RolloutSteps(NamedTuple):
    """The actions that were taken and what came of them, with a row for each observation that was acted on."""

    slots: Tensor
    log_prob: Tensor
    reward: Tensor
    terminated: Tensor


class _TeamSteps(NamedTuple):
    """The steps of teams. `member` has a row for each step of an agent, and the rest for each step of a team."""

    team: Tensor
    state: Tensor
    next_state: Tensor
    num_acting: Tensor  # how many of the team's members acted
    member: Tensor  # the agent's index in its team


_Columns = TypeVar("_Columns", RolloutObservations, RolloutSteps, _TeamSteps)


@device_function
def count_step(
    index: int,
    seats: np.ndarray,
    acted: np.ndarray,
    born: np.ndarray,
    horizon: int,
    steps_of_life: np.ndarray,
    starts_sequence: np.ndarray,
) -> None:
    """If an agent acted, count the step towards its life, and write whether that step is the first of a sequence."""
    starts_sequence[index] = False
    if acted[index]:
        steps_so_far = 0 if born[index] else steps_of_life[seats[index]]
        steps_of_life[seats[index]] = steps_so_far + 1
        starts_sequence[index] = steps_so_far % horizon == 0


_COUNT_STEP = Kernel(count_step, grain=1 << 16)


class Rollout:
    """The ticks that are played for one update.

    Attributes:
        steps: The number of steps so far.
        ticks: The number of calls to `add` so far.
    """

    def __init__(self, num_seats: int, horizon: int, sim_device: torch.device, team_size: int = 0) -> None:
        """`horizon` is the most steps in a sequence. With a `team_size`, `add_teams` must follow each `add`."""
        self._horizon = horizon
        self._team_size = team_size
        self.steps = 0
        self.ticks = 0

        # By seat, the steps that its present life has taken in this rollout
        self._steps_of_life = torch.zeros(num_seats, dtype=torch.int64, device=sim_device)
        # Each list has an item for each tick.
        self._observations: list[RolloutObservations] = []
        self._steps: list[RolloutSteps] = []
        self._starts_sequence: list[Tensor] = []  # for each observation, whether it is a sequence's first step
        self._sequence_states: list[Tensor] = []  # the recurrent states of those that are
        self._team_steps: list[_TeamSteps] = []

    def add(self, observations: RolloutObservations, born: Tensor, states: Tensor, steps: RolloutSteps) -> None:
        """Add one tick.

        Args:
            observations: All that the learner's agents observed, ordered by seat.
            born: For each observation, whether it is the first of a life.
            states: For each observation, the recurrent state before it.
            steps: A row for each observation that was acted on.
        """
        acted = observations.acted
        starts_sequence = torch.empty_like(acted)
        counted = (observations.seat, acted, born.contiguous(), self._horizon, self._steps_of_life, starts_sequence)
        launch_kernel(_COUNT_STEP, acted.device, len(acted), *counted)

        # A recurrent state is kept only where a sequence starts.
        self._starts_sequence.append(starts_sequence)
        self._sequence_states.append(states.index_select(0, nonzero_rows(starts_sequence).to(states.device)))

        self._observations.append(observations)
        self._steps.append(steps)
        self.steps += len(steps.reward)
        self.ticks += 1

    def add_teams(self, team: Tensor, member: Tensor, before: Tensor, after: Tensor) -> None:
        """Add the teams of the tick that was just added.

        Args:
            team: For each step, its team's row of the global states.
            member: For each step, the agent's index in its team.
            before: Every team's global state before the tick.
            after: Every team's global state after it.
        """
        teams, num_acting = team.unique_consecutive(return_counts=True)
        self._team_steps.append(_TeamSteps(teams, before[teams], after[teams], num_acting, member))

    def add_final(self, seats: Tensor, value: Tensor) -> None:
        """Add the observations on which the rollout closes. They are valued, but not acted on."""
        never = torch.zeros_like(value, dtype=torch.bool)
        self._observations.append(RolloutObservations(seats, value, acted=never))
        self._starts_sequence.append(never)

    def trajectories(self, inputs: ObservationStore) -> Trajectories:
        """Return the steps ordered by seat and then by time. `inputs` holds their observations."""
        observations = _concatenate(self._observations)
        steps = _concatenate(self._steps)

        # Unless an agent died, its next observation is the next one of its seat.
        by_seat = observations.seat.argsort(stable=True)
        acted = observations.acted[by_seat]
        observation = by_seat[acted]
        next_observation = by_seat.roll(-1)[acted]

        # For each step in the new order, its row in the order of play
        play_row = (observations.acted.cumsum(0) - 1)[observation]
        reward = steps.reward[play_row]
        terminated = steps.terminated[play_row]
        truncated = ~terminated & ~observations.acted[next_observation]
        sequence_starts, sequence_states = self._sequences(observation)

        return Trajectories(
            inputs=inputs,
            observation=observation,
            next_observation=next_observation,
            slots=steps.slots[play_row],
            log_prob=steps.log_prob[play_row],
            value=observations.value[observation],
            next_value=observations.value[next_observation].masked_fill_(terminated, 0),
            reward=reward,
            terminated=terminated,
            truncated=truncated,
            sequence_starts=sequence_starts,
            sequence_lengths=np.diff(sequence_starts, append=len(play_row)),
            sequence_states=sequence_states,
            teams=self._by_team(play_row, reward, terminated, truncated) if self._team_size else None,
        )

    def _sequences(self, observation: Tensor) -> tuple[np.ndarray, Tensor]:
        """Return each sequence's first step and the recurrent state there, given each step's observation."""
        starts_sequence = torch.cat(self._starts_sequence)
        states = torch.cat(self._sequence_states)
        starts = nonzero_rows(starts_sequence[observation])
        state_row = (starts_sequence.cumsum(0) - 1)[observation[starts]]
        return starts.cpu().numpy(), states.index_select(0, state_row.to(states.device))

    def _by_team(self, play_row: Tensor, reward: Tensor, terminated: Tensor, truncated: Tensor) -> TeamTrajectories:
        """Return the steps of the teams, ordered by team and then by time. The arguments have a row for each step."""
        team_steps = _concatenate(self._team_steps)
        by_team = team_steps.team.argsort(stable=True)
        sorted_row = by_team.argsort()  # for each step of a team in the order of play, its row in the new order
        team_step = sorted_row.repeat_interleave(team_steps.num_acting)[play_row]

        members = play_row.new_full((len(by_team), self._team_size), -1)
        members[team_step, team_steps.member[play_row]] = torch.arange(len(play_row), device=play_row.device)
        is_dead = members < 0
        is_last_step = terminated | truncated
        # The members are added one by one, since `sum` takes another order on a GPU than on a CPU.
        member_rewards = reward[members].masked_fill_(is_dead, 0)
        team_reward = functools.reduce(torch.add, member_rewards.unbind(1))
        return TeamTrajectories(
            members=members,
            team_step=team_step,
            state=team_steps.state[by_team],
            next_state=team_steps.next_state[by_team],
            reward=team_reward.float(),
            terminated=(terminated[members] | is_dead).all(1),
            continues=~(is_last_step[members] | is_dead).all(1),
        )


def _concatenate(ticks: Sequence[_Columns]) -> _Columns:
    """Join some ticks' tuples of tensors, field by field."""
    return type(ticks[0])(*map(torch.cat, zip(*ticks, strict=True)))
