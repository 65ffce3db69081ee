"""A pickle from an nmmo whose specs had fewer attributes reads as it does in today's nmmo."""

import pickle
from pathlib import Path

import pytest

from curriculum_generation.curriculum import load_curriculum
from nmmo_sim.reference.package import nmmo


@pytest.mark.parametrize("missing", ["predicate tags", "predicate tags embedding sampling_weight reward_to"])
def test_a_spec_without_the_later_attributes_is_listed(missing):
    from nmmo.task.task_spec import TaskSpec

    specs = [TaskSpec(nmmo.task.base_predicates.TickGE, {"num_tick": ticks}) for ticks in (20, 200)]
    names = [spec.name for spec in specs]
    for spec in specs:
        for attribute in missing.split():
            del vars(spec)[attribute]
    Path("early.pkl").write_bytes(pickle.dumps(specs))

    tasks = load_curriculum("early.pkl").tasks
    assert [(task.name, task.weight) for task in tasks] == [(name, 1) for name in names]
