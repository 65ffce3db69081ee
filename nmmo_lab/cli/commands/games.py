"""List the games and packs that --game takes."""

from collections.abc import Sequence

from nmmo_lab.cli.arguments import Parser
from nmmo_sim.games import GAMES
from nmmo_sim.games.meta import PACKS


def run(parser: Parser, arguments: Sequence[str]) -> None:
    parser.read(arguments)
    for name, game in GAMES.items():
        print(f"{name:<20}{game.summary}")
    for name, members in PACKS.items():
        print(f"{name:<20}A mix of {', '.join(members)}")
