"""The games, and the rules that can be changed in them.

Each game is one `Game` value in a module of its own, and `GAMES` holds them by name. Start with `definition.py`, and
then read a game such as `team_battle.py`. `meta.py` has the variants of Meta MMO.
docs/guide/games.md says how to add a game.

`rule_book.py` lists the rules. `setups.py` applies a user's settings to a game, which gives what an engine plays, and
`checks.py` finds the settings that cannot be played.
"""

import math
from contextlib import suppress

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


def _parse_weight(name: str, text: str) -> float:
    with suppress(ValueError):
        weight = float(text)
        if 0 < weight < math.inf:
            return weight
    raise ValueError(f"The weight of the game {name} is {text!r}, and should be a number above 0.")


def read_mix(text: str) -> list[tuple[Game, float]]:
    """Return the games and the weights of a mix such as "team_battle=3,sandwich", or raise a ValueError.

    A game without a weight has the weight 1. The name of a pack stands for its games, which share its weight evenly.
    """
    weights = {}
    for entry in text.split(","):
        name, equals_sign, weight_text = entry.partition("=")
        name = name.strip()
        if name not in GAMES and name not in meta.PACKS:
            raise ValueError(f"There is no game {name!r}. {suggest(name, [*GAMES, *meta.PACKS])}")
        weight = _parse_weight(name, weight_text.strip()) if equals_sign else 1.0
        members = meta.PACKS.get(name, (name,))
        for member in members:
            if member in weights:
                raise ValueError(f"The game {member} is named twice. Give it a weight instead, as in {member}=2.")
            weights[member] = weight / len(members)
    return [(GAMES[name], weight) for name, weight in weights.items()]
