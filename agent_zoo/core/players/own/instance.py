"""One object of a user's player class: making it, calling it, and saving what it remembers."""

import traceback
from collections.abc import Callable
from typing import Any, Self

from agent_zoo.core.players.own.code import PlayerCode
from agent_zoo.core.players.own.errors import PlayerFailed, PlayerNotSaved
from agent_zoo.core.stored_values import MUTABLE_TYPES, decode, encode


class Instance:
    """An object of the user's class. An exception in any of its methods is raised as `PlayerFailed`.

    It is saved as its constructor's arguments and its memory, which is what its `state_dict` returns or else its
    attributes. Continuing makes a new object from those arguments, and then gives it that memory.

    Args:
        code: The class.
        seed: The seed that its constructor may take.
        tasks: The tasks that its constructor may take.
        when: The words for this moment in a message, such as "on tick 0".
    """

    def __init__(self, code: PlayerCode, seed: int, tasks: Any, when: str) -> None:
        self._code = code
        self._seed = seed
        # These are encoded now, since the player may change its own.
        self._stored_tasks = encode(tasks if "tasks" in code.arguments else None)
        offered = {"seed": seed, "tasks": tasks}
        self._object = self._call(when, code.player_class, **{name: offered[name] for name in code.arguments})

        # The constructor makes these again, so they need no saving unless they are replaced in play.
        attributes = getattr(self._object, "__dict__", {})
        self._functions = {name: value for name, value in attributes.items() if _is_fixed_function(value)}

    def act(self, observed: Any, when: str) -> Any:
        """Return what the object's `act` or `act_frame` returns."""
        method = self._object.act_frame if self._code.takes_frames else self._object.act
        return self._call(when, method, observed)

    def state(self) -> dict[str, Any]:
        """Return plain data from which `restored` makes the same player, or raise `PlayerNotSaved`."""
        shared: dict[int, int] = {}
        memory = {}
        for name, value in self._memory().items():
            try:
                memory[name] = encode(value, shared)
            except TypeError as error:
                raise self._not_saved(f"{self._code.name}.{name} holds {error}") from None
        return {"seed": self._seed, "tasks": self._stored_tasks, "memory": memory}

    @classmethod
    def restored(cls, code: PlayerCode, state: dict[str, Any]) -> Self:
        """Return the player whose `state` this is."""
        when = "as it was being restored"
        instance = cls(code, state["seed"], decode(state["tasks"]), when)
        shared: list[Any] = []
        memory = {name: decode(value, shared) for name, value in state["memory"].items()}

        if hasattr(instance._object, "load_state_dict"):
            instance._call(when, instance._object.load_state_dict, memory)
        else:
            attributes = vars(instance._object)
            attributes.clear()
            attributes.update(instance._functions | memory)
        return instance

    def _memory(self) -> dict[str, Any]:
        name = self._code.name
        if hasattr(self._object, "state_dict"):
            memory = self._call("as it was being saved", self._object.state_dict)
            if not isinstance(memory, dict) or not all(type(key) is str for key in memory):
                raise PlayerFailed(f"The state_dict of the player {name} should return a dict whose keys are text.")
            return memory
        has_slots = any(vars(base).get("__slots__") for base in type(self._object).__mro__)
        if has_slots or not hasattr(self._object, "__dict__"):
            raise self._not_saved(f"{name} has __slots__")
        attributes = vars(self._object)
        return {key: value for key, value in attributes.items() if not self._is_first_function(key, value)}

    def _is_first_function(self, key: str, value: Any) -> bool:
        return key in self._functions and self._functions[key] is value

    def _not_saved(self, cause: str) -> PlayerNotSaved:
        return PlayerNotSaved(
            f"{cause}, which cannot be saved. Give {self._code.name} a state_dict() that returns what it remembers, as "
            "a dict of numbers, text and arrays, and a load_state_dict(state)."
        )

    def _call(self, when: str, function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        try:
            return function(*args, **kwargs)
        except (Exception, SystemExit) as error:
            # The traceback is part of the message, so that it reaches the user from any process.
            assert error.__traceback__
            users_frames = error.__traceback__.tb_next
            lines = traceback.format_exception(type(error), error, users_frames)
            raise PlayerFailed(f"The player {self._code.name} failed {when}:\n{''.join(lines).rstrip()}") from error


def _is_fixed_function(value: Any) -> bool:
    """Return whether a value is a function or a model, and not a method that has state, such as `rng.choice`."""
    return callable(value) and not isinstance(getattr(value, "__self__", None), MUTABLE_TYPES)
