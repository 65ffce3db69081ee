"""The `env` settings, and the types that every section of settings is built from."""

from decimal import Decimal, DecimalException
from typing import Annotated, Any, Literal

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field

from nmmo_sim.game import MAX_AGENTS, MAX_HORIZON, MAX_NPCS

Engine = Literal["native", "nmmo"]
HostVectorization = Literal["serial", "multiprocessing", "ray"]
Vectorization = Literal[HostVectorization, "cuda"]


def _refuse_boolean(value: Any) -> Any:
    if isinstance(value, bool):
        raise ValueError("should be a number")
    return value


def read_count(value: Any) -> Any:
    """People write counts as 1e7 or 10_000_000, which YAML and flags deliver as text."""
    if isinstance(value, str):
        try:
            number = Decimal(value.strip())
            if abs(number) < 2**63 and number == number.to_integral_value():
                return int(number)
        except DecimalException:
            pass
    return _refuse_boolean(value)


Count = Annotated[int, BeforeValidator(read_count)]
Number = Annotated[float, BeforeValidator(_refuse_boolean)]


class Section(BaseModel):
    """A group of typed settings. Each field's docstring is its help."""

    model_config = ConfigDict(
        extra="forbid", frozen=True, allow_inf_nan=False, use_attribute_docstrings=True, coerce_numbers_to_str=True
    )


class EnvSettings(Section):
    """The game."""

    num_agents: Count = Field(128, ge=1, le=MAX_AGENTS)
    """Agents in a world."""
    num_npcs: Count = Field(256, ge=0, le=MAX_NPCS)
    """Non-player characters in a world. The dead are replaced."""
    max_episode_length: Count = Field(1024, ge=1, le=MAX_HORIZON)
    """Ticks after which an episode is cut off."""
    map_size: Count = Field(128, ge=80, le=144, multiple_of=2)
    """Side of the playable square, in tiles."""
    num_maps: Count = Field(256, ge=1, le=100_000)
    """Maps to draw from. Each is made when first used."""
    maps_path: str = "maps/train/"
    """No effect: maps are kept in the user's cache folder, or in $NMMO_LAB_CACHE."""
    map_force_generation: bool = False
    """Make each map again instead of reading it from the cache."""
    death_fog_tick: Count | None = Field(None, ge=0, le=MAX_HORIZON)
    """Tick from which a deadly fog closes in from the edges."""
    task_size: Count = Field(2048, ge=8, le=16384)
    """Width of the vector that tells an agent its task."""
    spawn_immunity: Count = Field(20, ge=0, le=MAX_HORIZON)
    """Ticks for which agents cannot attack each other."""
    resilient_population: Number = Field(0.2, ge=0, le=1)
    """Share of agents that take half damage from hunger and thirst."""
