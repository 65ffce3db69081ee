"""The observation store of swift and adept, which keeps features so that learning does not compute them again."""

from dataclasses import replace
from typing import Self

from torch import Tensor

from agent_zoo.core.actions.slots import Slots
from agent_zoo.core.inputs.gathering import InputBuilder
from agent_zoo.core.inputs.spans import rows_of_spans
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

    def append_from(self, source: Self, steps: Tensor) -> None:
        own = self.features
        theirs = source.features

        # A step's rows end where those of the next step begin, or else with the table.
        first_row = theirs.first_row.rows
        is_last = steps == len(source) - 1
        starts = first_row[steps]
        ends = first_row[(steps + 1).masked_fill_(is_last, 0)].masked_fill_(is_last, len(theirs.rows))
        counts = ends - starts

        self.buffers["agents"].append(source.agents.take(steps))
        own.steps.append(theirs.steps.rows.take(steps))
        own.first_row.append(len(own.rows) + counts.cumsum(0) - counts)
        own.rows.append(theirs.rows.rows.index_select(0, rows_of_spans(starts, counts)))
