"""Which of the user's own games a command may import: those that its flags name, and those that the user allows."""

from collections.abc import Collection, Iterable

from nmmo_common.errors import UserError
from nmmo_lab.config.files import ConfigFile
from nmmo_lab.config.settings import Layer
from nmmo_sim.games import own_games_in
from nmmo_sim.own_games.loading import import_game, is_passed_object, with_games_loaded
from nmmo_sim.settings import EnvSettings, parse_game, untrusted_game_error


def with_given_games_loaded(flags: Layer) -> Layer:
    """Load the games that the user gave directly, and return the flags with a name in place of each object."""
    return {**flags, "env": with_games_loaded(flags["env"])} if "env" in flags else flags


def load_allowed_games(layers: Iterable[Layer], allow_import: Collection[str]) -> None:
    """Load those of the games in some layers of settings whose modules the user has allowed."""
    for layer in layers:
        for name in _games_in(layer):
            if _module_of(name) in allow_import:
                import_game(name)


def layers_of(file: ConfigFile | None) -> list[Layer]:
    """Return the general values of a config file, and those under each of its names."""
    return [file.general, *file.named.values()] if file else []


def require_games_allowed(env: EnvSettings, flags: Layer, allow_import: Collection[str]) -> None:
    """Refuse a game that only a file names, unless the user allowed it. An earlier call may have loaded it."""
    given = _games_in(flags)
    for name in own_games_in(env.game):
        if is_passed_object(name) and (name not in given or name in env.unloaded_games):
            raise UserError(f"The game {name} was passed from Python, and has no file. Pass it again as env.game.")
        if name not in given and _module_of(name) not in allow_import:
            raise untrusted_game_error(name)


def _games_in(layer: Layer) -> list[str]:
    return own_games_in(parse_game(layer.get("env", {}).get("game", "")))


def _module_of(name: str) -> str:
    return name.rpartition(":")[0]
