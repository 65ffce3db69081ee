"""Samplers, which choose the task that each agent gets as an episode begins, given how earlier lives went.

Start with the interface in `base.py`. `learnable.py` is upstream's sampler, and `syllabus.py` has those that come from
the Syllabus package. reinforcement_learning/collection/own_sampler.py runs a sampler of the user's own.

The trainer saves the state of a sampler from here as it is. So each returns plain lists and numbers from `state_dict`,
with its generator's under "rng". A rank that is new to a run takes the rest from the leader, and keeps its generator.
"""

from collections.abc import Sequence

from curriculum_generation.samplers.base import Sampler, TaskOutcomes, WeightSampler
from curriculum_generation.samplers.learnable import LearnableSampler
from curriculum_generation.samplers.syllabus import SYLLABUS_SAMPLERS
from curriculum_generation.settings import SamplerName, SyllabusSettings
from nmmo_sim.tasks.definition import Task

__all__ = ["Sampler", "TaskOutcomes", "make_sampler"]


def make_sampler(name: SamplerName, tasks: Sequence[Task], seed: int, settings: SyllabusSettings) -> Sampler:
    """Return the built-in sampler that `--sampler` names, for a curriculum's tasks."""
    if name == "weight":
        return WeightSampler()
    if name == "learnable":
        return LearnableSampler(tasks, seed)
    return SYLLABUS_SAMPLERS[name](tasks, seed, settings)
