"""The settings of the commands that play a folder of policies: which game is played, and where it runs.

The game is the standard one of evaluation, unless `env` settings change it. Unlike training, these commands read a
config file only if they are given one.
"""

import logging
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from agent_zoo.registry import DEFAULT_AGENT, agent_named_in_file, find_agent
from evaluation.settings import EvaluationMode, changes_with_effect, evaluation_env, training_changes
from nmmo_common.errors import UserError
from nmmo_lab.config.files import CONFIG_FILE, EVALUATION, ConfigFile, read_config
from nmmo_lab.config.layers import resolution
from nmmo_lab.config.own_games import load_allowed_games, require_games_allowed, with_given_games_loaded
from nmmo_lab.config.presets import plain_preset
from nmmo_lab.config.request import on_this_machine, report_no_effect, report_unused_in_play, require_known_sections
from nmmo_lab.config.settings import RULES_SECTION, Layer, Settings, with_rules_in_env
from nmmo_lab.config.validation import validate
from nmmo_sim.in_effect import warn_of_settings_without_effect
from nmmo_sim.settings import EnvSettings, merge_env_layers

log = logging.getLogger(__name__)

MAX_SEED = 10**17
# These `env` settings cannot change a played game. Each policy has its own task_size, and nothing reads maps_path.
NOT_FOR_PLAY = ("task_size", "maps_path")
# These are all that playing uses besides the section `env`.
_PLAY_SETTINGS = ("run.engine", "run.vectorization", "run.worker_timeout", "train.device")


@dataclass(frozen=True, kw_only=True)
class PlayRequest:
    """A folder of policies to watch or record on the evaluation's maps.

    Attributes:
        folder: The folder of policy files, which also gets any replays.
        settings: What `play_settings` returned, of which the engine and the device are used.
        env: The game, as `play_env` returned it.
        seed: The first episode's seed. Later ones count on from it.
        curriculum: A task set or task file. Unset, it is heldout.
        yardsticks: Scripted players to seat as well.
        agent_sources: The folders or import paths of the user's own agents.
        allow_import: The modules and .py files that a task file may have imported.
    """

    folder: Path
    settings: Settings
    env: EnvSettings
    seed: int = 1
    curriculum: str | None = None
    yardsticks: Sequence[str] = ()
    agent_sources: Sequence[str] = ()
    allow_import: Sequence[str] = ()


def check_play_sections(flags: Layer) -> None:
    """Refuse the settings of training in a Python call that only plays, as the command has no flags for them."""
    require_known_sections(flags, ("env", RULES_SECTION, "run", "train"))
    given = [f"{section}.{key}" for section in ("run", "train") for key in flags.get(section, {})]
    refused = [name for name in given if name not in _PLAY_SETTINGS]
    refused += [f"env.{key}" for key in NOT_FOR_PLAY if key in flags.get("env", {})]
    if refused:
        raise UserError(
            f"An evaluation does not take {', '.join(refused)}. Besides the game, it takes {', '.join(_PLAY_SETTINGS)}."
        )


def play_settings(config: Path | None, flags: Layer, agent_sources: Sequence[str]) -> Settings:
    """Return the settings that say where policies are played. Their `env` is not the game: see `play_env`."""
    hardware_flags = {
        section: {key: value for key, value in flags.get(section, {}).items() if value is not None}
        for section in ("run", "train")
    }
    file = read_config(config) if config else None
    agent = agent_named_in_file(file.agent, agent_sources) if file and file.agent else find_agent(DEFAULT_AGENT)
    settings = resolution(agent, file, hardware_flags, default_preset=plain_preset(agent)).settings
    report_unused_in_play(agent, file, hardware_flags, used=_PLAY_SETTINGS)
    return on_this_machine(settings, hardware_flags)


def play_env(
    config: Path | None, flags: Layer, mode: EvaluationMode, policy_dir: Path | None, allow_import: Sequence[str] = ()
) -> EnvSettings:
    """Return the mode's standard game with the file's and the flags' changes, and log how it differs."""
    from_file = _env_in_file(read_config(config)) if config else {}
    flags = with_given_games_loaded(flags)
    load_allowed_games([{"env": from_file}], allow_import)
    from_flags = with_rules_in_env(flags).get("env", {})
    chosen = merge_env_layers(from_file, from_flags)
    origins = {key: str(config) for key in from_file if key not in from_flags}
    env = validate(EnvSettings, "env", merge_env_layers(evaluation_env(mode).model_dump(), chosen), origins)
    require_games_allowed(env, flags, allow_import)

    # Episodes can be compared only if they are all played at one level, with the same rules.
    varies_by_episode = any(setup.adaptive or setup.draws for setup in env.setups)
    if varies_by_episode and "difficulty" not in chosen:
        env = validate(EnvSettings, "env", env.model_dump() | {"difficulty": "fixed"})

    warn_of_settings_without_effect(env, given=chosen)
    changes = changes_with_effect(env.model_dump(), mode)
    if changes:
        log.info(
            "This is not the standard game: %s.", ", ".join(f"env.{key} {value}" for key, value in changes.items())
        )
    if policy_dir:
        warn_of_other_training_game(policy_dir, env)
    return env


def _env_in_file(file: ConfigFile) -> dict[str, object]:
    """Return the `env` values of a file that are meant for playing, and log which sections are not.

    A listing has an `env` section whether or not its user wanted one, and an agent's `env` is for its training.
    """
    general_env = file.general.get("env", {})
    for_training = [f"{name}.env" for name in sorted(file.named) if name != EVALUATION and file.named[name].get("env")]
    if general_env and file.is_listing:
        for_training.insert(0, "env")
        general_env = {}
    if for_training:
        log.info(
            "In %s, these sections are for training: %s. To change this game, use %s.env or the --env flags.",
            file.path,
            ", ".join(for_training),
            EVALUATION,
        )

    values = merge_env_layers(general_env, file.named.get(EVALUATION, {}).get("env", {}))
    report_no_effect([f"env.{key}" for key in NOT_FOR_PLAY if values.get(key) is not None])
    return {key: value for key, value in values.items() if key not in NOT_FOR_PLAY}


def warn_of_other_training_game(folder: Path, env: EnvSettings) -> None:
    """Log a warning if the folder is that of a run which trained on another game than `env`."""
    with suppress(UserError):  # The folder may have no config file that can be read, and policies play without one.
        file = read_config(folder / CONFIG_FILE)
        if not file.agent:
            return
        training_env = validate(EnvSettings, "env", file.general.get("env", {}))
        changes = training_changes(training_env.model_dump(mode="json"), env)
        if changes:
            log.warning("%s trained on another game: %s.", folder, changes)
