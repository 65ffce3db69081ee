"""The evaluation protocol."""

from collections.abc import Mapping
from typing import Any, Literal

from nmmo_sim.settings import NOT_RULES, EnvSettings

Mode = Literal["pve", "pvp"]

DEFAULT_EPISODES: dict[Mode, int] = {"pve": 32, "pvp": 200}
DEBUG_EPISODES = 4
# Fixed for each kind of device, since it decides which episodes share a batch, and so the draws that each agent gets.
WORLDS_AT_ONCE, GPU_WORLDS_AT_ONCE = 16, 256


def evaluation_env(mode: Mode) -> EnvSettings:
    return EnvSettings(
        num_agents=128,
        num_npcs=256,
        max_episode_length=1024,
        map_size=128,
        num_maps=4 if mode == "pve" else 256,
        spawn_immunity=20,
        resilient_population=0,
        death_fog_tick=None,
    )


def changed_rules(game: Mapping[str, Any], mode: Mode) -> dict[str, Any]:
    """The `env` settings in which a game differs from the standard one."""
    standard = evaluation_env(mode).model_dump(exclude=NOT_RULES)
    return {key: game[key] for key, value in standard.items() if game.get(key, value) != value}
