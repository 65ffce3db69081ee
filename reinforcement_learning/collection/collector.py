"""Playing until a batch is full: worlds, seats, rewards and statistics in, trajectories out."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from agent_zoo.core.players.actor import Actor, Decision
from agent_zoo.core.steady_weights import steady_weights
from nmmo_common.compute.tensors import RecordTensor, launch_kernel, nonzero_rows
from nmmo_sim.frame import Frame
from nmmo_sim.games import DEFAULT_GAME
from nmmo_sim.tensor_frame import TensorFrame
from nmmo_sim.worlds import Worlds
from reinforcement_learning.collection.episode_statistics import (
    TALLY_DTYPE,
    TALLY_EVENTS,
    Report,
    game_statistics,
    join_reports,
    life_statistics,
)
from reinforcement_learning.collection.global_state import GlobalState
from reinforcement_learning.collection.map_log import MapLog
from reinforcement_learning.collection.play import TickResult, play
from reinforcement_learning.collection.rollout import Rollout, RolloutObservations, RolloutSteps
from reinforcement_learning.collection.stored_worlds import load_records, load_worlds, store_records, store_worlds
from reinforcement_learning.collection.training_seats import LEARNER, TrainingSeats
from reinforcement_learning.league.episode_results import EpisodeResult
from reinforcement_learning.league.opponent_rewards import has_own_opponent_bonus, hits_on_opponents, reward_for_deaths
from reinforcement_learning.settings import TrainSettings
from reinforcement_learning.trajectories import Trajectories

LIFE_FACTS = ("task", "reward_ticks")  # These are reported with a life's statistics, but are not averaged.


@dataclass
class RolloutStats:
    """What a rollout gives besides its trajectories."""

    lives: Report = field(default_factory=dict)  # the statistics of the lives and the episodes that ended
    episode_results: list[EpisodeResult] = field(default_factory=list)  # of the episodes that had opponents
    world_ticks: int = 0
    seconds: dict[str, float] = field(default_factory=lambda: {"engine": 0.0, "acting": 0.0})


class RestoredPlay(NamedTuple):
    """What came of restoring some worlds."""

    frame: Frame | TensorFrame | None  # their latest frame, if they could be restored
    episodes_go_on: bool


@dataclass
class _Endings:
    """What has ended so far in a rollout, a tick at a time and on the host."""

    agents: list[np.ndarray] = field(default_factory=list)  # the last records of the learner's agents
    tallies: list[np.ndarray] = field(default_factory=list)  # the tallies of the same agents
    pool_reports: list[Report] = field(default_factory=list)
    episode_results: list[EpisodeResult] = field(default_factory=list)
    episodes: list[np.ndarray] = field(default_factory=list)  # the records of worlds that were played to their end


class Collector:
    """Plays the worlds, and gathers the steps of the learner's agents into trajectories. It knows no algorithm.

    The same code serves a CPU and a GPU, since all that is done for each agent is a kernel or a tensor operation on the
    actor's `sim_device`. Episodes go on from one rollout into the next.

    Attributes:
        rollout_stats: The statistics of the latest rollout.
        maps: Notes on the maps of that rollout, which are kept only for a sampler of the user's own.
    """

    def __init__(
        self,
        worlds: Worlds,
        seats: TrainingSeats,
        actor: Actor,
        settings: TrainSettings,
        global_state: GlobalState | None = None,
        learner: int = LEARNER,
    ) -> None:
        """With a `global_state`, the trajectories also have `teams`. `learner` is the actor's key among the players."""
        self.worlds = worlds
        self.seats = seats
        self.actor = actor
        self.rollout_stats = RolloutStats()
        self.maps = MapLog() if seats.has_own_sampler else None
        actor.keeps_observations = True

        self._learner = learner
        self._settings = settings
        self._sim_device = actor.sim_device
        self._endings = _Endings()
        self._global_state = global_state
        self._team_states: Tensor | None = None  # every team's global state on the latest frame
        self._tallies = RecordTensor.zeros(seats.owners.size, TALLY_DTYPE, self._sim_device)  # by seat
        self._ticks = play(worlds, seats, sim_device=self._sim_device)

    def collect(self, on_progress: Callable[[float], None] = lambda done: None) -> Trajectories:
        """Play whole ticks until there are at least `batch_size` steps and `bptt_horizon` ticks, and return them."""
        settings = self._settings
        rollout = self._begin_rollout()
        with steady_weights(self.actor.network, self.actor.observer.task_table):
            while rollout.steps < settings.batch_size or rollout.ticks < settings.bptt_horizon:
                on_progress(rollout.steps / settings.batch_size)
                tick = next(self._ticks)
                self._add_tick(rollout, tick)
        return self._end_rollout(rollout, tick.frame)

    def _begin_rollout(self) -> Rollout:
        """Forget the latest rollout, and return an empty one."""
        self.rollout_stats = RolloutStats()
        self._endings = _Endings()
        self.actor.store.clear()
        if self.maps:
            self.maps.clear()
        team_size = self._global_state.shape.size if self._global_state else 0
        return Rollout(self.seats.owners.size, self._settings.bptt_horizon, self._sim_device, team_size)

    def _add_tick(self, rollout: Rollout, tick: TickResult) -> None:
        next_team_states = self._global_state.of(tick.frame) if self._global_state else None
        if self._learner in tick.decisions:
            self._add_steps(rollout, tick, next_team_states)
        self._team_states = next_team_states

        self._record_endings(tick, self._endings)
        stats = self.rollout_stats
        stats.world_ticks += int(np.count_nonzero(tick.worlds["tick"]))  # A world that has just begun took none.
        stats.seconds["engine"] += tick.engine_seconds
        stats.seconds["acting"] += tick.player_seconds

    def _end_rollout(self, rollout: Rollout, last_frame: TensorFrame) -> Trajectories:
        self.rollout_stats.lives = self._report(self._endings)
        self.rollout_stats.episode_results = self._endings.episode_results
        self._add_final_values(rollout, last_frame)
        return rollout.trajectories(self.actor.store)

    def _add_steps(self, rollout: Rollout, tick: TickResult, next_team_states: Tensor | None) -> None:
        """Add one tick of the learner's agents, pairing each one's observation with what came of its action."""
        decision: Decision = tick.decisions[self._learner]
        next_frame = tick.frame
        # An agent that was cut off is in the decision only for its value, from which its last step bootstraps.
        acted = ~decision.frame.agents["cut_off"]
        rows = nonzero_rows(acted)
        of_acting = decision if len(rows) == len(acted) else decision.select(rows)
        before = of_acting.frame
        seats = before.seats
        after = next_frame.select(torch.searchsorted(next_frame.seats, seats))

        reward = self._reward(decision, rows, of_acting, after)
        self._add_opponent_rewards(reward, tick, before, after)
        self._tallies["return"].index_add_(0, seats, reward)

        observations = RolloutObservations(decision.frame.seats, decision.value, acted)
        steps = RolloutSteps(
            slots=of_acting.slots,
            log_prob=of_acting.log_prob,
            reward=reward,
            terminated=after.agents["died"] | after.agents["decided"],
        )
        if self.maps:
            self.maps.add_observations(decision.frame)
        rollout.add(observations, decision.frame.agents["born"], decision.state, steps)
        if self._global_state and self._team_states is not None and next_team_states is not None:
            team, member = self._global_state.team_and_member(before)
            rollout.add_teams(team, member, self._team_states, next_team_states)

    def _reward(self, decision: Decision, rows: Tensor, of_acting: Decision, after: TensorFrame) -> Tensor:
        """Return the reward of the agents that acted, which are these `rows` of `decision`, and all of `of_acting`."""
        if not len(rows):  # All the learner's agents were cut off. A wrapper is never given an empty frame.
            return torch.zeros(0, dtype=torch.float64, device=self._sim_device)
        wrapper = self.actor.policy.wrapper
        reward = wrapper.reward_tensor(of_acting.frame, after)
        if wrapper.needs_observer and wrapper.settings.use_custom_reward:
            store = self.actor.store
            first_observation = len(store) - len(decision.frame)  # The decision's observations are the store's latest.
            reward += wrapper.observed_bonus(store, rows + first_observation, of_acting.actions)
        return reward

    def _add_opponent_rewards(self, reward: Tensor, tick: TickResult, before: TensorFrame, after: TensorFrame) -> None:
        """Add to `reward` what the agents that acted are paid for how the opponents fared on this tick."""
        wrapper = self.actor.policy.wrapper
        settings = wrapper.settings
        if not settings.use_custom_reward or not len(after):
            return

        if settings.opponent_loss_weight or settings.opponent_kill_weight or settings.own_kill_cost:
            dead = tick.ended.agents[tick.ended.agents["died"]]
            if len(dead):
                reward_of_seat = reward_for_deaths(settings, dead, is_opponent=self.seats.owners != self._learner)
                reward += torch.from_numpy(reward_of_seat).to(self._sim_device).take(after.seats)

        if settings.opponent_hit_weight:
            is_opponent = torch.from_numpy(self.seats.owners != self._learner).to(tick.frame.device)
            hits_of_seat = hits_on_opponents(tick.frame.events, is_opponent).to(reward)
            reward += settings.opponent_hit_weight * hits_of_seat.take(after.seats)

        if has_own_opponent_bonus(wrapper):
            frame = tick.frame.numpy()
            opponents = frame.select(~self.seats.is_learner(frame, self._learner))
            bonus = wrapper.opponent_bonus(before.numpy(), after.numpy(), opponents)
            reward += torch.tensor(bonus, dtype=torch.float64, device=self._sim_device)

    def _add_final_values(self, rollout: Rollout, last_frame: TensorFrame) -> None:
        """Value the last observation of each living agent, from which its return is bootstrapped.

        That includes an agent that was cut off on the last tick. The next rollout begins by giving the same frame to
        the actor, so this does not advance the recurrent state.
        """
        owner = torch.from_numpy(self.seats.owners).to(self._sim_device).take(last_frame.seats)
        waiting = last_frame.select((owner == self._learner) & ~last_frame.agents["died"])
        if len(waiting):
            rollout.add_final(waiting.seats, self.actor.values(waiting))

    def _record_endings(self, tick: TickResult, endings: _Endings) -> None:
        """Tally a tick's events, and add the lives and the episodes that it ended to `endings`."""
        frame = tick.frame
        launch_kernel(TALLY_EVENTS, self._sim_device, len(frame), frame.agents, frame.events, self._tallies)

        ended = tick.ended.select(tick.ended.finished & self.seats.is_learner(tick.ended, self._learner))
        if len(ended):
            if self.maps:
                self.maps.add_lives(ended)
            endings.agents.append(ended.agents)
            endings.tallies.append(self._tallies.take(torch.from_numpy(ended.seats).to(self._sim_device)).numpy())
        finished_worlds = tick.worlds[tick.worlds["over"] & ~tick.worlds["lost"]]
        endings.episodes.append(finished_worlds)
        if self.seats.has_several_players:
            endings.pool_reports.append(self.seats.report(tick.ended, self._learner))
            endings.episode_results += self.seats.episode_results(finished_worlds)

    def _report(self, endings: _Endings) -> Report:
        """Return the statistics of all that ended in a rollout."""
        report = join_reports(endings.pool_reports)
        if [game.name for game in self.seats.games] != [DEFAULT_GAME]:
            report |= game_statistics(np.concatenate(endings.episodes), self.seats.games)
        if endings.agents:
            agents = np.concatenate(endings.agents)
            report |= life_statistics(agents, np.concatenate(endings.tallies))
            report |= {name: agents[name] for name in LIFE_FACTS}
        return report

    def state_dict(self) -> dict[str, Any]:
        """Return all that the next rollout depends on, apart from the weights."""
        return {
            "actor": self.actor.state_dict(),
            "worlds": store_worlds(self.worlds),
            "seats": self.seats.state_dict(),
            "statistics": store_records(self._tallies),
        }

    def load_state_dict(self, state: dict[str, Any]) -> bool:
        """Restore a state into a collector that has not played. Return False if its worlds must begin new episodes."""
        self.actor.load_state_dict(state["actor"])
        frame, is_restored = self._restore_play(state)
        if is_restored:
            load_records(self._tallies, state["statistics"])
        if self._global_state and frame is not None:
            self._team_states = self._global_state.of(TensorFrame.of(frame, self._sim_device))
        return is_restored

    def _restore_play(self, state: dict[str, Any]) -> RestoredPlay:
        """Restore the worlds and the seats."""
        frame = load_worlds(self.worlds, state["worlds"])
        is_restored = frame is not None and self.seats.restore(state["seats"])
        # Restored worlds wait for their agents' actions even if they are to begin again, so the loop gets their frame.
        self._ticks = play(self.worlds, self.seats, frame, restart=not is_restored, sim_device=self._sim_device)
        return RestoredPlay(frame, is_restored)
