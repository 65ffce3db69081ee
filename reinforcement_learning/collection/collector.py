"""Playing until a batch is full: worlds, seats, rewards and statistics in, trajectories out."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import torch
from torch import Tensor

from agent_zoo.core.players.actor import Actor, Decision
from nmmo_common.compute.tensors import RecordTensor, launch_kernel, nonzero_rows
from nmmo_sim.frame import AGENT_DTYPE
from nmmo_sim.games import DEFAULT_GAME
from nmmo_sim.tensor_frame import TensorFrame
from nmmo_sim.worlds import Worlds
from reinforcement_learning.collection.episode_statistics import (
    MEMORY,
    NOTE_EVENTS,
    game_statistics,
    join_reports,
    life_statistics,
)
from reinforcement_learning.collection.global_state import GlobalState
from reinforcement_learning.collection.opponent_pool import LEARNER, TrainingSeats
from reinforcement_learning.collection.play import TickResult, play
from reinforcement_learning.collection.rollout import Rollout, RolloutObservations, RolloutSteps
from reinforcement_learning.collection.stored_worlds import load_memory, load_worlds, store_memory, store_worlds
from reinforcement_learning.settings import TrainSettings
from reinforcement_learning.trajectories import Trajectories

LIFE_FACTS = ("task", "reward_ticks")  # reported with a life's statistics, but not averaged


@dataclass
class RolloutStats:
    """What else came of a rollout."""

    lives: dict[str, np.ndarray] = field(default_factory=dict)  # the statistics of those that ended
    world_ticks: int = 0
    seconds: dict[str, float] = field(default_factory=lambda: {"engine": 0.0, "acting": 0.0})


class Collector:
    """The same on either processor: all work for each agent is a kernel or a tensor operation on `actor.sim_device`."""

    def __init__(
        self,
        worlds: Worlds,
        seats: TrainingSeats,
        actor: Actor,
        settings: TrainSettings,
        global_state: GlobalState | None = None,
    ) -> None:
        """With a `global_state`, its trajectories have `teams`."""
        self._global_state = global_state
        self._states: Tensor | None = None  # of the latest frame
        self.worlds, self.seats, self.actor, self._settings = worlds, seats, actor, settings
        self._sim_device, actor.keeps_observations = actor.sim_device, True
        self._memory = RecordTensor.zeros(seats.owners.size, MEMORY, self._sim_device)
        self._ticks = play(worlds, seats, sim_device=self._sim_device)
        self.played = RolloutStats()

    def collect(self, on_progress: Callable[[float], None] = lambda done: None) -> Trajectories:
        """Whole ticks, until there are `batch_size` steps and `bptt_horizon` ticks. It also renews `played`."""
        settings, played = self._settings, RolloutStats()
        team_size = self._global_state.shape.size if self._global_state else 0
        rollout = Rollout(self.seats.owners.size, settings.bptt_horizon, self._sim_device, team_size)
        ended, memories, of_pool, over = [np.zeros(0, AGENT_DTYPE)], [np.zeros(0, MEMORY)], [], []
        self.actor.store.clear()
        while rollout.steps < settings.batch_size or rollout.ticks < settings.bptt_horizon:
            on_progress(rollout.steps / settings.batch_size)
            tick = next(self._ticks)
            states = self._global_state.of(tick.frame) if self._global_state else None
            if LEARNER in tick.decisions:
                self._add(rollout, tick.decisions[LEARNER], tick.frame, states)
            self._states = states
            launch_kernel(
                NOTE_EVENTS, self._sim_device, len(tick.frame), tick.frame.agents, tick.frame.events, self._memory
            )
            if len(own := tick.ended.select(tick.ended.finished & self.seats.is_learner(tick.ended))):
                ended.append(own.agents)
                memories.append(self._memory.take(torch.from_numpy(own.seats).to(self._sim_device)).numpy())
            of_pool += [self.seats.report(tick.ended)] if self.seats.num_opponents else []
            over.append(tick.worlds[tick.worlds["over"] & ~tick.worlds["lost"]])
            played.world_ticks += int(np.count_nonzero(tick.worlds["tick"]))
            played.seconds["engine"] += tick.engine_seconds
            played.seconds["acting"] += tick.player_seconds

        played.lives, self.played = join_reports(of_pool), played
        if [game.name for game in self.seats.games] != [DEFAULT_GAME]:
            played.lives |= game_statistics(np.concatenate(over), self.seats.games)
        if len(agents := np.concatenate(ended)):
            played.lives |= life_statistics(agents, np.concatenate(memories))
            played.lives |= {name: agents[name] for name in LIFE_FACTS}
        self._add_final_values(rollout, tick)
        return rollout.trajectories(self.actor.store)

    def _add(self, rollout: Rollout, decision: Decision, next_frame: TensorFrame, states: Tensor | None) -> None:
        acted = ~decision.frame.agents["cut_off"]
        rows = nonzero_rows(acted)
        before = decision.frame.select(rows)
        after = next_frame.select(torch.searchsorted(next_frame.seats, seats := before.seats))
        wrapper, store = self.actor.policy.wrapper, self.actor.store
        reward = wrapper.reward_tensor(before, after)
        if wrapper.needs_observer and wrapper.settings.use_custom_reward:
            reward += wrapper.observed_bonus(store, rows + (len(store) - len(acted)), decision.actions[rows])
        self._memory["return"][seats] += reward

        slots, terminated = decision.slots.index_select(0, rows), after.agents["died"] | after.agents["decided"]
        seen = RolloutObservations(decision.frame.seats, decision.value, acted)
        steps = RolloutSteps(slots, decision.log_prob[rows], reward, terminated)
        rollout.add(seen, decision.frame.agents["born"], decision.state, steps)
        if self._global_state and self._states is not None and states is not None:
            rollout.add_teams(*self._global_state.places(before), self._states, states)

    def _add_final_values(self, rollout: Rollout, last: TickResult) -> None:
        owners = torch.from_numpy(self.seats.owners).to(self._sim_device).take(last.frame.seats)
        if len(waiting := last.frame.select((owners == LEARNER) & ~last.frame.agents["died"])):
            rollout.add_final(waiting.seats, self.actor.values(waiting))

    def state_dict(self) -> dict[str, Any]:
        return {
            "actor": self.actor.state_dict(),
            "worlds": store_worlds(self.worlds),
            "seats": self.seats.state_dict(),
            "statistics": store_memory(self._memory),
        }

    def load_state_dict(self, state: dict[str, Any]) -> bool:
        """For a collector that has not played. False if the worlds could not be restored, and so start anew."""
        self.actor.load_state_dict(state["actor"])
        frame = load_worlds(self.worlds, state["worlds"])
        if restored := frame is not None and self.seats.restore(state["seats"]):
            load_memory(self._memory, state["statistics"])
        if self._global_state and frame is not None:
            self._states = self._global_state.of(TensorFrame.of(frame, self._sim_device))
        # Restored worlds wait for their agents' actions, even when they are to start again.
        self._ticks = play(self.worlds, self.seats, frame, not restored, self._sim_device)
        return restored
