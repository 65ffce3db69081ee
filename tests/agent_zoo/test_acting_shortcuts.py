"""The ways in which acting on a CPU saves work, against the plain ways."""

from dataclasses import fields

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from agent_zoo.core.inputs.gathering import _distinct_tasks
from agent_zoo.swift import observer as swift_observer
from nmmo_common.compute.tensors import CPU
from nmmo_sim.tensor_frame import TensorFrame
from tests.agent_zoo.frames import living
from tests.helpers import make_actor, make_policy


@pytest.mark.parametrize("agent", ["swift", "adept"])
@pytest.mark.parametrize("num_agents", [1, 101])
def test_a_batch_is_the_same_whether_it_is_kept_or_not_and_when_it_is_packed(agent, num_agents, monkeypatch):
    frame = TensorFrame.of(living().select(np.arange(num_agents)), CPU)
    actor = make_actor(make_policy(agent))
    direct, _ = actor.observer.observe(frame)
    kept, _ = actor.store.observe(frame)
    monkeypatch.setattr(swift_observer, "_is_cpu", lambda device: False)
    packed, _ = actor.observer.observe(frame)
    for name in {field.name for field in fields(packed)} - {"extras"}:
        assert torch.equal(getattr(direct, name), getattr(packed, name)), name
        assert torch.equal(getattr(kept, name), getattr(packed, name)), name


@given(st.lists(st.integers(0, 29), min_size=1))
def test_the_distinct_tasks_give_back_every_agents_task(tasks):
    in_use, index = _distinct_tasks(np.array(tasks), 30)
    assert in_use[index].tolist() == tasks
    assert np.array_equal(in_use[: len(set(tasks))], np.unique(tasks))


def test_a_frame_passes_its_seats_on():
    frame = living()
    whole = TensorFrame.of(frame, CPU)
    assert np.array_equal(whole.seats, frame.seats)
    assert np.array_equal(whole.select(torch.tensor([9, 2])).with_own_agents().seats, frame.seats[[9, 2]])
    assert np.array_equal(whole.select(whole.seats % 3 == 0).seats, frame.seats[frame.seats % 3 == 0])
