"""Steps as they are played, a tick at a time, and their sorting into trajectories. It knows no game."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from agent_zoo.core.inputs.store import ObservationStore
from nmmo_common.compute.tensors import nonzero_rows
from reinforcement_learning.trajectories import TeamTrajectories, Trajectories


class RolloutObservations(NamedTuple):
    """Observations, in the order in which the observation store numbers them.

    One that the agent acted on is a step. The others are final: its episode was cut off, or the rollout closed.
    """

    seat: Tensor
    value: Tensor
    acted: Tensor


class RolloutSteps(NamedTuple):
    """Of one tick, or of many in the order in which they were taken."""

    slots: Tensor
    log_prob: Tensor
    reward: Tensor
    terminated: Tensor


class _TeamTick(NamedTuple):
    team: Tensor  # these three have a row for each team that acted
    state: Tensor
    next_state: Tensor
    acted: Tensor  # how many of its members did
    member: Tensor  # for each of those: its place in the team


class Rollout:
    def __init__(self, num_seats: int, horizon: int, sim_device: torch.device, team_size: int = 0) -> None:
        """With a `team_size`, `add_teams` follows each `add`."""
        self._horizon, self._team_size = horizon, team_size
        self._steps_of_life = torch.zeros(num_seats, dtype=torch.int64, device=sim_device)
        self._seen: list[RolloutObservations] = []
        self._done: list[RolloutSteps] = []
        self._opens: list[Tensor] = []  # for each step: it is the first of a sequence
        self._states: list[Tensor] = []  # of those
        self._teams: list[_TeamTick] = []
        self.steps = self.ticks = 0

    def add(self, seen: RolloutObservations, born: Tensor, states: Tensor, steps: RolloutSteps) -> None:
        """`born` and the recurrent `states` have a row for each of `seen`, and `steps` for those that acted."""
        rows = nonzero_rows(seen.acted)
        seats = seen.seat[rows]
        so_far = self._steps_of_life[seats].masked_fill_(born[rows], 0)
        self._steps_of_life.index_copy_(0, seats, so_far + 1)
        self._opens.append(opens := so_far % self._horizon == 0)
        self._states.append(states.index_select(0, rows[opens].to(states.device)))
        self._seen.append(seen)
        self._done.append(steps)
        self.steps, self.ticks = self.steps + len(rows), self.ticks + 1

    def add_teams(self, team: Tensor, member: Tensor, before: Tensor, after: Tensor) -> None:
        """Each step's team, as a row of the global states `before` and `after` the tick, and its place in that team."""
        teams, counts = team.unique_consecutive(return_counts=True)
        self._teams.append(_TeamTick(teams, before[teams], after[teams], counts, member))

    def add_final(self, seats: Tensor, value: Tensor) -> None:
        self._seen.append(RolloutObservations(seats, value, torch.zeros_like(value, dtype=torch.bool)))

    def trajectories(self, inputs: ObservationStore) -> Trajectories:
        seen = RolloutObservations(*map(torch.cat, zip(*self._seen, strict=True)))
        done = RolloutSteps(*map(torch.cat, zip(*self._done, strict=True)))
        opens, states = torch.cat(self._opens), torch.cat(self._states)
        by_seat = seen.seat.argsort(stable=True)
        acted = seen.acted[by_seat]
        # Unless it died, an agent's next observation is the next of its seat.
        observation, next_observation = by_seat[acted], by_seat.roll(-1)[acted]
        step = (seen.acted.cumsum(0) - 1)[observation]  # its place in `done`
        reward, terminated, starts = done.reward[step], done.terminated[step], nonzero_rows(opens[step])
        truncated = ~terminated & ~seen.acted[next_observation]
        sequence_starts = starts.cpu().numpy()
        return Trajectories(
            inputs,
            observation,
            next_observation,
            slots=done.slots[step],
            log_prob=done.log_prob[step],
            value=seen.value[observation],
            next_value=seen.value[next_observation].masked_fill_(terminated, 0),
            reward=reward,
            terminated=terminated,
            truncated=truncated,
            sequence_starts=sequence_starts,
            sequence_lengths=np.diff(sequence_starts, append=len(step)),
            sequence_states=states.index_select(0, (opens.cumsum(0) - 1)[step[starts]].to(states.device)),
            teams=self._by_team(step, reward, terminated, truncated) if self._team_size else None,
        )

    def _by_team(self, step: Tensor, reward: Tensor, terminated: Tensor, truncated: Tensor) -> TeamTrajectories:
        played = _TeamTick(*map(torch.cat, zip(*self._teams, strict=True)))
        order = played.team.argsort(stable=True)
        team_step = order.argsort().repeat_interleave(played.acted)[step]
        members = step.new_full((len(order), self._team_size), -1)
        members[team_step, played.member[step]] = torch.arange(len(step), device=step.device)
        absent = members < 0
        return TeamTrajectories(
            members,
            team_step,
            played.state[order],
            played.next_state[order],
            reward=reward[members].masked_fill_(absent, 0).sum(1).float(),
            terminated=(terminated[members] | absent).all(1),
            continues=~((terminated | truncated)[members] | absent).all(1),
        )
