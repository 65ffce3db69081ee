"""List the games and packs that --game takes."""

from collections.abc import Sequence

from nmmo_lab.cli.arguments import Parser
from nmmo_sim.games import GAMES
from nmmo_sim.games.meta import PACKS


def run(parser: Parser, arguments: Sequence[str]) -> None:
    parser.read(arguments)
    summaries = {name: game.summary for name, game in GAMES.items()}
    summaries |= {name: f"A mix of {', '.join(members)}" for name, members in PACKS.items()}
    for name, summary in summaries.items():
        print(f"{name:<20}{summary}")
