"""The samplers' names, and the `syllabus` settings."""

from typing import Literal

from pydantic import Field

from nmmo_sim.settings import Count, Number, Section

SyllabusName = Literal["staged", "learning-progress", "level-replay"]
SamplerName = Literal["weight", "learnable", SyllabusName]


class SyllabusSettings(Section):
    """The samplers that come from the Syllabus package. An episode here is one agent's life."""

    stage_episodes: Count = Field(20_000, ge=1)
    """For the sampler staged: a stage lasts at least this many episodes."""
    stage_window: Count = Field(5000, ge=1, le=10**6)
    """For the sampler staged: the mean return is taken over this many of the latest episodes."""
    stage_return: Number = 0.75
    """For the sampler staged: a stage ends once the mean return reaches this."""
    progress_episodes: Count = Field(1024, ge=1)
    """For the sampler learning-progress: episodes between its estimates of each task's success rate."""
    replay_temperature: Number = Field(1.0, ge=0.1)
    """For the sampler level-replay: the task of rank r is drawn in proportion to r ** (-1 / temperature)."""
