"""Loading the class of a player that the user wrote, and telling one version of it from another."""

import hashlib
import inspect
import uuid
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self
from weakref import WeakKeyDictionary

from agent_zoo.core.players.naming import yardstick_name
from nmmo_common.errors import UserError
from nmmo_common.imports import code_hash, import_name, is_in_memory
from nmmo_common.user_code.loader import UNKNOWN_CODE
from nmmo_sim.tasks.definition import Task

_OFFERED_ARGUMENTS = ("seed", "tasks")
_HASH_LENGTH = 16

_token_of_class: WeakKeyDictionary[type, str] = WeakKeyDictionary()


@dataclass(frozen=True)
class PlayerCode:
    """The class of a player that the user wrote, once it has been checked.

    Attributes:
        name: What results call it.
        player_class: The class.
        takes_frames: Whether it has the fast form, `act_frame`, instead of `act`.
        arguments: Those of `seed` and `tasks` that its constructor takes.
        hash: A hash of its code and of the tasks' own descriptions, or `UNKNOWN_CODE` if no file holds all its code.
    """

    name: str
    player_class: type
    takes_frames: bool
    arguments: tuple[str, ...]
    hash: str

    @classmethod
    def load(cls, source: str, tasks: Sequence[Task]) -> Self:
        """Import `FILE.py:NAME` or `MODULE:NAME`. This runs code, so call it only for what the user has named."""
        player_class = import_name(source)
        if not isinstance(player_class, type):
            raise UserError(f"{source} is not a player: it should be a class, and is a {type(player_class).__name__}.")
        arguments = _constructor_arguments(source, player_class)
        return cls(
            name=yardstick_name(source),
            player_class=player_class,
            takes_frames=_takes_frames(source, player_class),
            arguments=arguments,
            hash=_hash_of(source, player_class, tasks if "tasks" in arguments else ()),
        )

    @property
    def version(self) -> str:
        """The hash, or for unknown code a token of this very class, which a notebook replaces when it is run again."""
        if self.hash != UNKNOWN_CODE:
            return self.hash
        return _token_of_class.setdefault(self.player_class, uuid.uuid4().hex)


def _takes_frames(source: str, player_class: type) -> bool:
    has_act = callable(getattr(player_class, "act", None))
    has_act_frame = callable(getattr(player_class, "act_frame", None))
    if has_act and has_act_frame:
        raise UserError(f"{source} has both act and act_frame, and only one can play. Remove the other.")
    if not has_act and not has_act_frame:
        raise UserError(
            f"{source} is not a player: it needs a method act(self, observations) or act_frame(self, frame)."
        )
    if hasattr(player_class, "state_dict") != hasattr(player_class, "load_state_dict"):
        raise UserError(f"{source} has only one of state_dict and load_state_dict. Give it both, or neither.")
    return has_act_frame


def _constructor_arguments(source: str, player_class: type) -> tuple[str, ...]:
    """Return the arguments that the constructor asks for by name, or all of them if it takes any keyword."""
    signature = inspect.signature(player_class)
    takes_any = any(parameter.kind is parameter.VAR_KEYWORD for parameter in signature.parameters.values())
    arguments = tuple(name for name in _OFFERED_ARGUMENTS if takes_any or name in signature.parameters)
    try:
        signature.bind(**dict.fromkeys(arguments))
    except TypeError as error:
        raise UserError(
            f"{source} cannot be made: {error}. Its __init__ is given only the keywords seed and tasks, if it names "
            "them, so give any other argument a default."
        ) from None
    return arguments


def _hash_of(source: str, player_class: type, tasks: Sequence[Task]) -> str:
    code = code_hash(player_class)
    # A class that the user's program made by calling a function depends on that call's arguments, which no file holds.
    is_made_by_program = is_in_memory(source) and "<locals>" in player_class.__qualname__
    if code == UNKNOWN_CODE or is_made_by_program:
        return UNKNOWN_CODE
    descriptions = [(task.name, task.description) for task in tasks if task.description]
    content = [code, yardstick_name(source), descriptions]  # The name counts, since a file may hold several players.
    return hashlib.sha256(ascii(content).encode()).hexdigest()[:_HASH_LENGTH]
