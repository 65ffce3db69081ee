"""The evaluation protocol."""

from collections.abc import Mapping
from typing import Any, Literal

from nmmo_sim.games.setups import drawn_task_kinds
from nmmo_sim.settings import NON_RULE_SETTINGS, EnvSettings

EvaluationMode = Literal["pve", "pvp"]

DEFAULT_EPISODES: dict[EvaluationMode, int] = {"pve": 32, "pvp": 200}
DEBUG_EPISODES = 4
OPPONENT = "tactician"  # in PvE, it holds half of the teams of a game that is played to win
# Fixed for each kind of device, since it decides which episodes share a batch, and so the draws that each agent gets.
WORLDS_AT_ONCE, GPU_WORLDS_AT_ONCE = 16, 256


def evaluation_env(mode: EvaluationMode) -> EnvSettings:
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


def changed_env_settings(game: Mapping[str, Any], mode: EvaluationMode) -> dict[str, Any]:
    """The `env` settings in which a game differs from the standard one."""
    standard = evaluation_env(mode).model_dump(exclude=NON_RULE_SETTINGS)
    return {key: game[key] for key, value in standard.items() if game.get(key, value) != value}


def training_changes(trained: Mapping[str, Any], game: EnvSettings) -> str:
    """How the `env` settings of training differ. It has its own maps, and by default some resilient agents."""
    usual = trained.get("resilient_population") == EnvSettings().resilient_population and not game.resilient_population
    here = game.model_dump(
        mode="json", exclude={*NON_RULE_SETTINGS, "num_maps", "difficulty", *["resilient_population"] * usual}
    )
    changed = [key for key, value in here.items() if trained.get(key, value) != value]
    return ", ".join(f"env.{key} {trained[key]} (here {here[key]})" for key in changed)


def task_game_of(trained: EnvSettings) -> EnvSettings:
    """PvE's game for a run that has no contests: the standard one, or for team tasks alone the same in its teams."""
    standard = evaluation_env("pve")
    if drawn_task_kinds(trained.setups) != {"team"}:
        return standard
    return EnvSettings(**standard.model_dump(exclude_unset=True), game="team_tasks", team_size=trained.team_size)


def contests_of(trained: EnvSettings) -> EnvSettings | None:
    """Those of a run's games that are played to win, with its rules, on PvE's maps and at a fixed difficulty."""
    if not (contests := [setup for setup in trained.setups if setup.game.goal]):
        return None
    standard = evaluation_env("pve")
    changes: dict[str, Any] = {} if "MAP_N" in trained.rules else {"num_maps": standard.num_maps}
    if len(contests) < len(trained.setups):
        changes["game"] = ",".join(f"{setup.game.name}={setup.weight}" for setup in contests)
    if trained.difficulty == "adaptive":
        changes["difficulty"] = "fixed"
    if trained.resilient_population == EnvSettings().resilient_population:
        changes["resilient_population"] = standard.resilient_population
    return trained.model_copy(update=changes)  # unchecked, since a rule may be meant for a game that is left out
