"""List the rules that --rule takes, under nmmo's names, with their values in a game."""

from collections.abc import Sequence

from nmmo_common.errors import UserError
from nmmo_lab.cli.arguments import Parser
from nmmo_lab.config.validation import validate
from nmmo_sim.games import DEFAULT_GAME
from nmmo_sim.games.rule_book import RULES, describe_range
from nmmo_sim.games.setups import Setup
from nmmo_sim.settings import EnvSettings


def _value(setup: Setup, name: str) -> str:
    if name in setup.draws:
        return "drawn for each episode"
    if name == "MAP_CENTER" and setup.grows:
        return f"{setup.level}, growing to {setup.rules[name]}"
    return f"{value:g}" if isinstance(value := setup.rules[name], float) else str(value).lower()


def _limits(name: str) -> str:
    rule = RULES[name]
    notes = [describe_range(rule).capitalize()] + [f"The same as env.{rule.setting}"] * bool(rule.setting)
    for limits, who in ((rule.native, "the native engine"), (rule.frame, "training and evaluation")):
        if limits:
            low, high = (str(type(rule.default)(limit)).lower() for limit in limits)
            notes.append(f"Only {low if low == high else f'{low} to {high}'} in {who}")
    return ". ".join(notes)


def run(parser: Parser, arguments: Sequence[str]) -> None:
    parser.add_argument("words", nargs="*", metavar="WORD", help="list only the rules whose names have one of these")
    parser.add_argument("--game", default=DEFAULT_GAME, help=f"the game whose values are shown [{DEFAULT_GAME}]")
    options = parser.read(arguments)

    setup, *others = validate(EnvSettings, "env", {"game": options.game}).setups
    if others:
        raise UserError(f"{options.game} is a mix. Name one of its games, such as {setup.game.name}.")
    if not (names := [name for name in RULES if any(word.upper() in name for word in options.words or [""])]):
        raise UserError(f"No rule has {' or '.join(options.words)} in its name. `nmmo-lab rules` lists them all.")
    for name in names:
        idle = "" if setup.reads(name) else f" (no effect in {setup.game.name})"
        print(f"{name} = {_value(setup, name)}{idle}\n    {RULES[name].meaning}. {_limits(name)}.")
