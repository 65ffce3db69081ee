"""List the games and packs that --game takes, or say what one plays and how it is won."""

from collections.abc import Sequence

from nmmo_lab.cli.arguments import Parser
from nmmo_lab.config.validation import validate
from nmmo_sim.games import GAMES
from nmmo_sim.games.meta import PACKS
from nmmo_sim.own_games.loading import with_games_loaded
from nmmo_sim.settings import EnvSettings


def run(parser: Parser, arguments: Sequence[str]) -> None:
    parser.add_argument("game", nargs="?", help="a game, a pack or your own FILE.py:NAME, to describe it in full")
    args = parser.read(arguments)
    if args.game:
        _describe(args.game)
        return
    for name, game in GAMES.items():
        print(f"{name:<20}{game.summary}")
    for name, members in PACKS.items():
        print(f"{name:<20}A mix of {', '.join(members)}")


def _describe(mix: str) -> None:
    from nmmo_sim.commentary.words import goal_in_words, play_in_words

    for setup in validate(EnvSettings, "env", with_games_loaded({"game": mix})).setups:
        print(f"{setup.game.name}: {setup.game.summary}")
        print(f"    {play_in_words(setup, setup.level)}")
        print(f"    {goal_in_words(setup, setup.level)}")
