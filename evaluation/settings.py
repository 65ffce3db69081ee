"""The standard game of an evaluation, how other games differ from it, and the games in which a run is evaluated."""

import hashlib
import json
from collections.abc import Mapping
from typing import Any, Literal

from pydantic import ValidationError

from nmmo_sim.games.setups import drawn_task_kinds
from nmmo_sim.in_effect import settings_in_effect
from nmmo_sim.settings import NON_RULE_SETTINGS, EnvSettings

EvaluationMode = Literal["pve", "pvp"]

DEFAULT_EPISODES: dict[EvaluationMode, int] = {"pve": 32, "pvp": 200}
DEBUG_EPISODES = 4

# In PvE, this yardstick holds half of the teams of a game that is played to win.
OPPONENT = "tactician"

# The number of worlds is fixed for each kind of device, because it affects the results: it decides which episodes share
# a batch, and so which random numbers each agent's actions are drawn with.
WORLDS_AT_ONCE = 16
GPU_WORLDS_AT_ONCE = 256


def evaluation_env(mode: EvaluationMode) -> EnvSettings:
    """Return the standard game of a mode, which is that of the NeurIPS 2023 competition."""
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
    """Return those of a game's `env` settings that change play and differ from the standard game's."""
    standard = evaluation_env(mode).model_dump(exclude=NON_RULE_SETTINGS)
    return {key: game[key] for key, value in standard.items() if key in game and game[key] != value}


def mark_of_changes(game: Mapping[str, Any], mode: EvaluationMode) -> str:
    """Return the part of a result file's name that marks a changed game, such as "-0187d3", or else ""."""
    changes = changed_env_settings(game, mode)
    if not changes:
        return ""
    digest = hashlib.sha256(json.dumps(changes, sort_keys=True).encode()).hexdigest()
    return f"-{digest[:6]}"


def changes_with_effect(game: Mapping[str, Any], mode: EvaluationMode) -> dict[str, Any]:
    """Return those of `changed_env_settings` that make a difference to what is played."""
    standard = evaluation_env(mode).model_dump()
    changes = changed_env_settings(game, mode)
    return {key: value for key, value in changes.items() if not _plays_alike(standard | changes, key, standard[key])}


def _plays_alike(game: Mapping[str, Any], key: str, other_value: Any) -> bool:
    """Return whether a game's `env` settings would play the same with another value for one of them."""
    try:
        first, second = EnvSettings(**game), EnvSettings(**{**game, key: other_value})
    except ValidationError:
        return False
    if first.unloaded_games or second.unloaded_games:  # Only the user's own code could tell.
        return False
    return settings_in_effect(first, evaluation_maps=True) == settings_in_effect(second, evaluation_maps=True)


def training_changes(trained: Mapping[str, Any], game: EnvSettings) -> str:
    """Describe how the `env` settings that a policy trained with differ from `game`, or return "" if they do not.

    Differences that are to be expected are left out. Training has its own maps and difficulty, and by default it has
    some resilient agents where evaluation has none.
    """
    ignored = {*NON_RULE_SETTINGS, "num_maps", "difficulty"}
    has_default_resilience = trained.get("resilient_population") == EnvSettings().resilient_population
    if has_default_resilience and not game.resilient_population:
        ignored.add("resilient_population")

    here = game.model_dump(mode="json", exclude=ignored)
    changed = [key for key, value in here.items() if key in trained and trained[key] != value]
    # A setting counts if it makes a difference either to this game or to the one that was trained on.
    played = game.model_dump(mode="json")
    trained_on = played | {key: trained[key] for key in played.keys() & trained.keys()}
    changed = [
        key
        for key in changed
        if not (_plays_alike(played, key, trained[key]) and _plays_alike(trained_on, key, played[key]))
    ]
    return ", ".join(f"env.{key} {trained[key]} (here {here[key]})" for key in changed)


def task_game_of(trained: EnvSettings) -> EnvSettings:
    """Return the PvE game in which to evaluate a run that has no game that is played to win.

    It is the standard game. A run that trained on team tasks alone plays `team_tasks` in it, in teams of its own size.
    """
    standard = evaluation_env("pve")
    if drawn_task_kinds(trained.setups) != {"team"}:
        return standard
    return EnvSettings(**standard.model_dump(exclude_unset=True), game="team_tasks", team_size=trained.team_size)


def contests_of(trained: EnvSettings) -> EnvSettings | None:
    """Return the mix of those of a run's games that are played to win, or None if it has no such game.

    They keep the run's rules, but are played on PvE's maps and at a fixed difficulty.
    """
    contests = [setup for setup in trained.setups if setup.game.goal]
    if not contests:
        return None

    standard = evaluation_env("pve")
    changes: dict[str, Any] = {}
    if "MAP_N" not in trained.rules:
        changes["num_maps"] = standard.num_maps
    if len(contests) < len(trained.setups):
        changes["game"] = ",".join(f"{setup.game.name}={setup.weight}" for setup in contests)
    if trained.difficulty == "adaptive":
        changes["difficulty"] = "fixed"
    if trained.resilient_population == EnvSettings().resilient_population:
        changes["resilient_population"] = standard.resilient_population
    # A copy is not validated again. Validation would refuse a rule that was meant for a game that is left out.
    return trained.model_copy(update=changes)
