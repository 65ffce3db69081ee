"""Loading a game of the user's own, from FILE.py:NAME or MODULE:NAME or from the object itself.

Loading puts the game in `LOADED_GAMES`, where settings find it. Settings keep the games that they found and take them
along when they are pickled, which is how a game reaches workers, jobs and ranks.
"""

import functools
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from nmmo_common.errors import UserError
from nmmo_common.imports import import_name
from nmmo_common.user_code.loader import one_version_of_code
from nmmo_sim.games import GAMES, LOADED_GAMES, own_games_in
from nmmo_sim.games.definition import Game
from nmmo_sim.own_games.checks import checked_game
from nmmo_sim.own_games.digest import digest_of
from nmmo_sim.settings import parse_game

_OBJECT_PREFIX = "__main__:"  # This begins the name of a game that was passed as an object.


class OwnGame:
    """One version of a game of the user's own.

    In another process, a game from a file is imported again, and must be the same. One that was passed as an object
    travels whole, with its functions.

    Attributes:
        name: What settings call it: FILE.py:NAME or MODULE:NAME, or a name that was made for an object.
        digest: A hash of all in it that changes play.
    """

    def __init__(self, name: str, digest: str, folder: Path, given: Game | bytes | None) -> None:
        self.name = name
        self.digest = digest
        self._folder = folder
        self._given = given  # the game, or its pickle, or None if it is yet to be imported
        LOADED_GAMES[name] = self

    @functools.cached_property
    def game(self) -> Game:
        """The game, with its rules checked. After a journey to another process, it is loaded when first needed."""
        if isinstance(self._given, bytes):
            import cloudpickle

            self._given = cloudpickle.loads(self._given)
        elif self._given is None:
            self._given, digest = _import_game(self.name, self._folder)
            if digest != self.digest:
                self._given = None
                raise UserError(
                    f"The game {self.name} has been edited since it was loaded. Put it back, or start again."
                )
        return checked_game(self._given, self.name)

    def __reduce__(self) -> tuple[Any, ...]:
        given = self._given if is_passed_object(self.name) else None
        if isinstance(given, Game):
            import cloudpickle

            given = cloudpickle.dumps(given)
        return OwnGame, (self.name, self.digest, self._folder, given)


def is_passed_object(name: str) -> bool:
    """Return whether a name was made for a game that was passed from Python, and so cannot be imported."""
    return name.startswith(_OBJECT_PREFIX)


def _import_game(name: str, folder: Path) -> tuple[Game, str]:
    """Return the game that FILE.py:NAME or MODULE:NAME names, as it is on disk, and its digest."""
    with one_version_of_code():
        game = import_name(name, folder)
        checked_game(game, name)
        return game, digest_of(game)


def import_game(name: str) -> None:
    """Load the game that FILE.py:NAME or MODULE:NAME names. That runs code, which the user must have allowed."""
    if not is_passed_object(name):
        game, digest = _import_game(name, Path())
        OwnGame(name, digest, Path.cwd(), game)


def _name_of_object(game: Game) -> str:
    """Load a game that was passed from Python, and return a name for it that no other version of it has."""
    if isinstance(game.name, str) and GAMES.get(game.name) == game:
        return game.name
    checked_game(game, "The game that was passed")
    digest = digest_of(game)
    return OwnGame(f"{_OBJECT_PREFIX}{game.name}-{digest}", digest, Path.cwd(), game).name


def with_objects_named(mix: Any) -> Any:
    """Return a value of `env.game` with a name in place of each `Game` in it. It may be one, or a list with some."""
    if isinstance(mix, Game):
        return _name_of_object(mix)
    if type(mix) in (list, tuple):
        return type(mix)(map(with_objects_named, mix))
    return mix


def with_games_loaded(env: Mapping[str, Any]) -> dict[str, Any]:
    """Load the own games among `env` values that the user gave directly, and return those with objects named.

    Example:
        ```python
        settings = EnvSettings(**with_games_loaded({"game": "mine.py:GAME=3,sandwich"}))
        ```
    """
    if "game" not in env:
        return dict(env)
    mix = with_objects_named(env["game"])
    for name in own_games_in(parse_game(mix)):
        import_game(name)
    return {**env, "game": mix}
