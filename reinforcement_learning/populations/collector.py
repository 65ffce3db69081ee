"""One rollout for several populations: the worlds are played once, and each population's collector sees every tick."""

from collections.abc import Callable
from typing import Any

from agent_zoo.core.players.actor import Actor
from nmmo_sim.worlds import Worlds
from reinforcement_learning.collection.collector import Collector, RestoredPlay
from reinforcement_learning.collection.global_state import GlobalState
from reinforcement_learning.collection.stored_worlds import store_records
from reinforcement_learning.collection.training_seats import TrainingSeats
from reinforcement_learning.settings import TrainSettings
from reinforcement_learning.trajectories import Trajectories


class PopulationCollector(Collector):
    """Gathers the steps of one population. The first population's collector plays, saves and restores the worlds.

    Args:
        first: The first population's collector, unless this is it.
        learner: The population's key among the players.
    """

    def __init__(
        self,
        worlds: Worlds,
        seats: TrainingSeats,
        actor: Actor,
        settings: TrainSettings,
        global_state: GlobalState | None,
        first: "PopulationCollector | None",
        learner: int,
    ) -> None:
        super().__init__(worlds, seats, actor, settings, global_state, learner)
        self._first = first
        self._restored = RestoredPlay(frame=None, episodes_go_on=False)
        self._trajectories: Trajectories | None = None

    @staticmethod
    def play_for_all(
        collectors: "list[PopulationCollector]", batch_size: int, on_progress: Callable[[float], None]
    ) -> None:
        """Play until the populations have `batch_size` steps together, and each has acted on `bptt_horizon` ticks.

        So if one has died out in all the worlds, the others play on until it is born again, and their batches grow.
        """
        rollouts = {collector: collector._begin_rollout() for collector in collectors}

        def lacks_steps(collector: PopulationCollector) -> bool:
            rollout = rollouts[collector]
            return not rollout.steps or rollout.ticks < collector._settings.bptt_horizon

        steps = 0
        while steps < batch_size or any(map(lacks_steps, collectors)):
            on_progress(min(steps / batch_size, 1))
            tick = next(collectors[0]._ticks)
            for collector, rollout in rollouts.items():
                collector._add_tick(rollout, tick)
            steps = sum(rollout.steps for rollout in rollouts.values())

        for collector, rollout in rollouts.items():
            collector._trajectories = collector._end_rollout(rollout, tick.frame)

    def collect(self, on_progress: Callable[[float], None] = lambda done: None) -> Trajectories:
        """Hand over this population's part of what `play_for_all` has just played."""
        trajectories = self._trajectories
        assert trajectories is not None, "Call `play_for_all` before each `collect`."
        self._trajectories = None
        return trajectories

    def state_dict(self) -> dict[str, Any]:
        if self._first is None:
            return super().state_dict()
        return {"actor": self.actor.state_dict(), "statistics": store_records(self._tallies)}

    def _restore_play(self, state: dict[str, Any]) -> RestoredPlay:
        self._restored = self._first._restored if self._first else super()._restore_play(state)
        return self._restored
