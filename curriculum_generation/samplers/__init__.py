"""Samplers, which choose the task that each agent gets as an episode begins, given how earlier lives went.

Start with the interface in `base.py`. `learnable.py` is upstream's sampler, and `syllabus.py` has those that come from
the Syllabus package.
"""

from collections.abc import Sequence

from curriculum_generation.samplers.base import Sampler, TaskOutcomes
from curriculum_generation.samplers.learnable import LearnableSampler
from curriculum_generation.samplers.syllabus import SYLLABUS_SAMPLERS
from curriculum_generation.settings import SamplerName, SyllabusSettings
from nmmo_sim.tasks.definition import Task

__all__ = ["Sampler", "TaskOutcomes", "make_sampler"]


def make_sampler(name: SamplerName, tasks: Sequence[Task], seed: int, settings: SyllabusSettings) -> Sampler:
    """Return the sampler that `--sampler` names, for a curriculum's tasks."""
    if name == "weight":
        return Sampler()
    if name == "learnable":
        return LearnableSampler(tasks, seed)
    return SYLLABUS_SAMPLERS[name](tasks, seed, settings)
