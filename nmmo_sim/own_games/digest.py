"""The hash of a game of the user's own, by which runs and results tell one version of it from another.

It covers the game's fields, but not its words, nor where its file lies. A function counts by the hash of the code in
its module. One from a notebook or from the running script has no such hash, and counts by its pickle.
"""

import dataclasses
import functools
import hashlib
from collections.abc import Mapping
from enum import Enum
from types import FunctionType
from typing import Any

from nmmo_common.errors import UserError
from nmmo_common.imports import code_hash
from nmmo_common.user_code.loader import UNKNOWN_CODE
from nmmo_common.user_code.sources import is_shipped
from nmmo_sim.games.definition import Game

_DIGEST_LENGTH = 8
_WORDS = ("summary", "how_won", "standings", "reason")


def digest_of(game: Game) -> str:
    """Return a short hash of all in a game that changes play."""
    # Fields at their default are left out, so that one that a later release adds does not change the hash.
    defaults = Game(name="", summary="", nmmo_class="", winners=game.winners)
    fields = {
        field.name: getattr(game, field.name)
        for field in dataclasses.fields(game)
        if field.name not in _WORDS and getattr(game, field.name) != getattr(defaults, field.name)
    }
    data = _as_data(fields | {"winners": game.winners}, game, within=())
    return hashlib.sha256(ascii(data).encode()).hexdigest()[:_DIGEST_LENGTH]


def _as_data(value: Any, game: Game, within: tuple[object, ...]) -> Any:
    """Return a value as nested lists of plain values. `within` are the objects that hold it, which it may refer to."""
    if any(value is outer for outer in within):
        return "itself"
    convert = functools.partial(_as_data, game=game, within=(*within, value))
    if isinstance(value, Enum):
        return value.name
    if value is None or isinstance(value, str | int | float):
        return value
    if isinstance(value, Mapping):  # The order counts, since rules are drawn in it.
        return [[convert(key), convert(item)] for key, item in value.items()]
    if isinstance(value, set | frozenset):
        return sorted(map(convert, value), key=ascii)
    if isinstance(value, list | tuple):
        return [convert(item) for item in value]
    if isinstance(value, functools.partial):
        return convert([value.func, value.args, value.keywords])

    is_function = isinstance(value, FunctionType)
    code = _code_behind(value if is_function else type(value), game)
    if code == UNKNOWN_CODE or not (is_function or dataclasses.is_dataclass(value) or callable(value)):
        return _hash_of_pickle(value, game)
    if is_function:
        enclosed = [cell.cell_contents for cell in value.__closure__ or ()]
        # Lambdas share a name, so one is told from the others of its file by its instructions' names and constants.
        constants = [constant for constant in value.__code__.co_consts if isinstance(constant, int | float)]
        details = [value.__code__.co_names, constants] if value.__name__ == "<lambda>" else []
        return [value.__qualname__, code, details, convert([enclosed, value.__defaults__, value.__kwdefaults__])]
    if hasattr(value, "__func__"):  # a bound method
        return convert([value.__func__, value.__self__])
    return [type(value).__qualname__, code, convert(getattr(value, "__dict__", {}))]


def _code_behind(defined: Any, game: Game) -> str | None:
    """Return the hash of the user's code that defines a function or a class, or None if it comes with nmmo-lab."""
    if is_shipped(defined.__module__ or ""):
        return None
    # The module that the user named counts even if it is installed, and the hash of the game is that module's.
    return code_hash(defined) or code_hash(game)


def _hash_of_pickle(value: Any, game: Game) -> str:
    import cloudpickle

    try:
        return hashlib.sha256(cloudpickle.dumps(value)).hexdigest()
    except Exception as error:  # Pickling runs the code of whatever it meets.
        raise UserError(
            f"The game {game.name} holds something that cannot be pickled ({error}). Define its functions at the top "
            "of a file, and name the game as FILE.py:NAME."
        ) from error
