"""The games, and the rules that can be changed in them.

Each game is one `Game` value in a module of its own, and `GAMES` holds them by name. Start with `definition.py`, and
then read a game such as `team_battle.py`. `meta.py` has the variants of Meta MMO.
`nmmo_sim.commentary` puts any game into words, and `nmmo_sim.own_games` loads the user's own.

`rule_book.py` lists the rules. `setups.py` applies a user's settings to a game, which gives what an engine plays, and
`checks.py` finds the settings that cannot be played.
"""

import math
from collections.abc import Mapping
from contextlib import suppress
from typing import Protocol

from nmmo_common.errors import suggest
from nmmo_sim.games import (
    comm_together,
    king_of_the_hill,
    meta,
    protect_the_king,
    race_to_center,
    radio_raid,
    sandwich,
    survive,
    tasks,
    team_battle,
    team_tasks,
)
from nmmo_sim.games.definition import Game

DEFAULT_GAME = tasks.GAME.name
GAMES = {
    game.name: game
    for game in (
        tasks.GAME,
        survive.GAME,
        team_tasks.GAME,
        team_battle.GAME,
        protect_the_king.GAME,
        race_to_center.GAME,
        king_of_the_hill.GAME,
        sandwich.GAME,
        comm_together.GAME,
        radio_raid.GAME,
        *meta.VARIANTS,
    )
}


class LoadedGame(Protocol):
    """A game of the user's own, as `nmmo_sim.own_games` has loaded it."""

    @property
    def game(self) -> Game: ...
    @property
    def digest(self) -> str:
        """A hash of all in the game that changes play."""


# The user's own games, by the FILE.py:NAME or MODULE:NAME under which each was last loaded. Settings only look a game
# up here, so reading those of a stored file imports nothing.
LOADED_GAMES: dict[str, LoadedGame] = {}


def own_games_in(text: str) -> list[str]:
    """Return the entries of a mix that name games of the user's own, as FILE.py:NAME or MODULE:NAME."""
    names = [entry.partition("=")[0].strip() for entry in text.split(",")]
    return [name for name in names if ":" in name and not name.startswith("meta:")]


def _parse_weight(name: str, text: str) -> float:
    with suppress(ValueError):
        weight = float(text)
        if 0 < weight < math.inf:
            return weight
    raise ValueError(f"The weight of the game {name} is {text!r}, and should be a number above 0.")


def read_mix(text: str, own_games: Mapping[str, Game] | None = None) -> list[tuple[Game, float]]:
    """Return the games and the weights of a mix such as "team_battle=3,sandwich", or raise a ValueError.

    A game without a weight has the weight 1. The name of a pack stands for its games, which share its weight evenly.

    Args:
        text: The mix.
        own_games: The user's own games, by what the mix may call them.
    """
    known = GAMES | dict(own_games or {})
    mix: dict[str, tuple[Game, float]] = {}
    for entry in text.split(","):
        name, equals_sign, weight_text = entry.partition("=")
        name = name.strip()
        if name not in known and name not in meta.PACKS:
            hint = "Name the game in it, as in FILE.py:GAME." if name.endswith(".py") else ""
            raise ValueError(f"There is no game {name!r}. {hint or suggest(name, [*GAMES, *meta.PACKS])}")
        weight = _parse_weight(name, weight_text.strip()) if equals_sign else 1.0
        members = meta.PACKS.get(name, (name,))
        for member in members:
            game = known[member]
            if game.name in mix and mix[game.name][0] != game:
                raise ValueError(f"Two games of the mix are called {game.name}. Give {member} another `name`.")
            if game.name in mix:
                raise ValueError(f"The game {member} is named twice. Give it a weight instead, as in {member}=2.")
            mix[game.name] = (game, weight / len(members))
    return list(mix.values())
