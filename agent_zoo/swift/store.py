"""The observation store of swift and adept, which keeps features so that learning does not compute them again."""

from dataclasses import replace

from torch import Tensor

from agent_zoo.core.actions.slots import Slots
from agent_zoo.core.inputs.gathering import InputBuilder
from agent_zoo.core.inputs.store import ObservationStore
from agent_zoo.swift.batch import SwiftBatch
from agent_zoo.swift.observer import FeatureTables, SwiftObserver
from nmmo_sim.tensor_frame import TensorFrame


class FeatureStore(ObservationStore):
    """A store that keeps each observation's features, and its agent's record for the legal options.

    The observer writes straight into the store's buffers. Those for a frame's other tables stay empty.
    """

    observer: SwiftObserver

    def __init__(self, observer: SwiftObserver) -> None:
        super().__init__(observer)
        self.buffers |= observer.empty_tables()._asdict()

    @property
    def features(self) -> FeatureTables:
        return FeatureTables(self.buffers["steps"], self.buffers["rows"], self.buffers["first_row"])

    def observe(self, frame: TensorFrame) -> tuple[SwiftBatch, Slots]:
        self.buffers["agents"].append(frame.agents)
        return self.observer.observe_into(self.features, frame)

    def batch(self, steps: Tensor) -> SwiftBatch:
        frame = replace(self._empty_frame, agents=self.agents.take(steps))
        return self.observer.batch_from(self.features, steps, InputBuilder(frame, self.task_table))
