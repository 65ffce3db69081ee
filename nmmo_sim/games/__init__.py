"""The games, each a value in a module of its own. docs/games.md walks through adding one."""

import math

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


def _weight(name: str, text: str) -> float:
    try:
        if 0 < (weight := float(text)) < math.inf:
            return weight
    except ValueError:
        pass
    raise ValueError(f"The weight of the game {name} is {text!r}, and should be a number above 0.")


def read_mix(text: str) -> list[tuple[Game, float]]:
    """From names with weights, such as "team_battle=3,sandwich". A pack shares its weight out evenly."""
    mix = {}
    for entry in text.split(","):
        name, has_weight, number = (part.strip() for part in entry.partition("="))
        if name not in GAMES and name not in meta.PACKS:
            raise ValueError(f"There is no game {name!r}. {suggest(name, [*GAMES, *meta.PACKS])}")
        members, weight = meta.PACKS.get(name, (name,)), _weight(name, number) if has_weight else 1.0
        for member in members:
            if member in mix:
                raise ValueError(f"The game {member} is named twice. Give it a weight instead, as in {member}=2.")
            mix[member] = weight / len(members)
    return [(GAMES[name], weight) for name, weight in mix.items()]
