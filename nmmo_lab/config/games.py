"""The game of the commands that play a folder of policies: the standard one, unless `env` settings change it."""

import argparse
import logging
from contextlib import suppress
from pathlib import Path

from evaluation.settings import EvaluationMode, changed_env_settings, evaluation_env, training_changes
from nmmo_common.errors import UserError
from nmmo_lab.config.files import CONFIG_FILE, EVALUATION, ConfigFile, read_config
from nmmo_lab.config.flags import given_settings
from nmmo_lab.config.settings import Layer, with_rules_in_env
from nmmo_lab.config.validation import validate
from nmmo_sim.settings import EnvSettings, merge_env_layers

log = logging.getLogger(__name__)

NOT_FOR_PLAY = ("task_size", "maps_path")  # each policy has its own task_size


def _env_in(file: ConfigFile) -> dict[str, object]:
    """A full listing has an `env` section whether or not its user wanted one, and an agent's is for its training."""
    general, named = file.general.get("env", {}), {name for name, layer in file.named.items() if layer.get("env")}
    if for_training := ["env"] * bool(general and file.is_listing) + [f"{n}.env" for n in sorted(named - {EVALUATION})]:
        log.info(
            "In %s, these sections are for training: %s. To change this game, use %s.env or the --env flags.",
            *(file.path, ", ".join(for_training), EVALUATION),
        )
    values = merge_env_layers({} if file.is_listing else general, file.named.get(EVALUATION, {}).get("env", {}))
    if idle := [f"env.{key}" for key in NOT_FOR_PLAY if values.pop(key, None) is not None]:
        log.info("These settings have no effect here: %s.", ", ".join(idle))
    return values


def note_training_game(folder: Path, game: EnvSettings) -> None:
    """If the folder is a run's."""
    with suppress(UserError):  # there may be no such file, and policies play without it
        if (file := read_config(folder / CONFIG_FILE)).agent:
            trained = validate(EnvSettings, "env", file.general.get("env", {}))
            if changes := training_changes(trained.model_dump(mode="json"), game):
                log.warning("%s trained on another game: %s.", folder, changes)


def game_of(config: Path | None, given: Layer, mode: EvaluationMode, policy_dir: Path | None) -> EnvSettings:
    written = _env_in(read_config(config)) if config else {}
    flags = with_rules_in_env(given).get("env", {})
    origins = {key: str(config) for key in written if key not in flags}
    chosen = merge_env_layers(written, flags)
    game = validate(EnvSettings, "env", merge_env_layers(evaluation_env(mode).model_dump(), chosen), origins)
    if "difficulty" not in chosen and any(setup.adaptive or setup.draws for setup in game.setups):
        game = validate(EnvSettings, "env", game.model_dump() | {"difficulty": "fixed"})
    if changes := changed_env_settings(game.model_dump(), mode):
        log.info("This is not the standard game: %s.", ", ".join(f"env.{k} {value}" for k, value in changes.items()))
    if policy_dir:
        note_training_game(policy_dir, game)
    return game


def read_game(options: argparse.Namespace, mode: EvaluationMode) -> EnvSettings:
    return game_of(options.config, given_settings(options), mode, options.policy_dir)
