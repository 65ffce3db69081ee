"""The samplers' names, and the `syllabus` settings."""

from typing import Literal

from pydantic import Field

from nmmo_sim.settings import Count, Number, Section

SyllabusName = Literal["staged", "learning-progress", "level-replay"]
SamplerName = Literal["weight", "learnable", SyllabusName]


class SyllabusSettings(Section):
    """The samplers that come from the Syllabus package. An episode here is one agent's life."""

    stage_episodes: Count = Field(20_000, ge=1)
    """staged: the least episodes that a stage lasts."""
    stage_window: Count = Field(5000, ge=1, le=10**6)
    """staged: the latest episodes whose mean return is judged."""
    stage_return: Number = 0.75
    """staged: the mean return that ends a stage."""
    progress_episodes: Count = Field(1024, ge=1)
    """learning-progress: episodes between its estimates of each task's success."""
    replay_temperature: Number = Field(1.0, ge=0.1)
    """level-replay: the task of rank r is drawn in proportion to r ** (-1 / this)."""
