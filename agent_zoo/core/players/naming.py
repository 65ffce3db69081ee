"""How yardsticks are named: a built-in one by a word, and a player of the user's own as `FILE.py:NAME`.

This imports no torch, since the settings use it.
"""

from typing import get_args

from agent_zoo.settings import YardstickName
from nmmo_common.errors import UserError, suggest

YARDSTICKS = get_args(YardstickName)
OWN_PLAYER_HINT = "A player of your own is FILE.py:NAME or MODULE:NAME."

_BUILTIN_POLICIES = "builtin"  # `builtin:adept` is a policy, and not a name in a module.


def is_own_player(source: str) -> bool:
    """Return whether a player's source has the form `FILE.py:NAME` or `MODULE:NAME`. Nothing is imported."""
    module, _, name = source.rpartition(":")
    is_module = module != _BUILTIN_POLICIES and all(part.isidentifier() for part in module.split("."))
    return name.isidentifier() and (module.endswith(".py") or is_module)


def yardstick_name(source: str) -> str:
    """Return what results call a yardstick, such as "Camper" for "bots.py:Camper"."""
    return source.rpartition(":")[2]


def check_yardstick(source: str) -> None:
    """Refuse a source that is neither a built-in yardstick nor in the form of a player of the user's own."""
    if source not in YARDSTICKS and not is_own_player(source):
        raise UserError(f"There is no yardstick {source!r}. {suggest(source, YARDSTICKS)} {OWN_PLAYER_HINT}")
