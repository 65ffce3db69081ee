"""List the rules that --rule takes, under nmmo's names, with their values in a game."""

from collections.abc import Sequence

from nmmo_common.errors import UserError
from nmmo_lab.cli.arguments import Parser
from nmmo_lab.config.validation import validate
from nmmo_sim.games import DEFAULT_GAME
from nmmo_sim.games.rule_book import RULES, describe_range
from nmmo_sim.games.setups import Setup
from nmmo_sim.own_games.loading import with_games_loaded
from nmmo_sim.settings import EnvSettings


def run(parser: Parser, arguments: Sequence[str]) -> None:
    parser.add_argument("words", nargs="*", metavar="WORD", help="list only the rules whose names have one of these")
    parser.add_argument("--game", default=DEFAULT_GAME, help=f"the game whose values are shown [{DEFAULT_GAME}]")
    args = parser.read(arguments)

    setup, *other_setups = validate(EnvSettings, "env", with_games_loaded({"game": args.game})).setups
    if other_setups:
        raise UserError(f"{args.game} is a mix. Name one of its games, such as {setup.game.name}.")
    names = [name for name in RULES if not args.words or any(word.upper() in name for word in args.words)]
    if not names:
        raise UserError(f"No rule has {' or '.join(args.words)} in its name. `nmmo-lab rules` lists them all.")

    for name in names:
        remark = "" if setup.reads(name) else f" (no effect in {setup.game.name})"
        print(f"{name} = {_describe_value(setup, name)}{remark}")
        print(f"    {RULES[name].meaning}. {_describe_limits(name)}.")


def _describe_value(setup: Setup, name: str) -> str:
    if name in setup.draws:
        return "drawn for each episode"
    value = setup.rules[name]
    if name == "MAP_CENTER" and setup.grows:
        return f"{setup.level}, growing to {value}"
    return f"{value:g}" if isinstance(value, float) else str(value).lower()


def _describe_limits(name: str) -> str:
    """Return the sentences that give a rule's range, and the narrower ones that the native engine and frames have."""
    rule = RULES[name]
    sentences = [describe_range(rule).capitalize()]
    if rule.setting:
        sentences.append(f"The same as env.{rule.setting}")
    rule_type = type(rule.default)
    for limits, where in ((rule.native, "the native engine"), (rule.frame, "training and evaluation")):
        if limits:
            low, high = (str(rule_type(limit)).lower() for limit in limits)
            allowed = low if low == high else f"{low} to {high}"
            sentences.append(f"Only {allowed} in {where}")
    return ". ".join(sentences)
