"""The samplers' names, and the `syllabus` settings."""

from typing import Annotated, Literal, get_args

from pydantic import AfterValidator, Field

from nmmo_common.errors import suggest
from nmmo_sim.settings import Count, Number, Section

SyllabusName = Literal["staged", "learning-progress", "level-replay"]
SAMPLER_NAMES = ("weight", "learnable", *get_args(SyllabusName))


def is_custom_sampler(name: str) -> bool:
    """Return whether `name` names a class of the user's own, as `MODULE:NAME` or `FILE.py:NAME`."""
    return ":" in name


def _require_sampler(name: str) -> str:
    if name not in SAMPLER_NAMES and not is_custom_sampler(name):
        raise ValueError(f"there is no such sampler. {suggest(name, SAMPLER_NAMES)} Your own is FILE.py:NAME")
    return name


SamplerName = Annotated[str, AfterValidator(_require_sampler)]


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
