"""argparse, with one-line errors and flags that take hyphens or underscores."""

import argparse
import re
from collections.abc import Callable, Sequence
from typing import Any, NoReturn

from nmmo_common.errors import UserError, suggest

HELP_FLAGS = ("-h", "--help")

_NEGATIVE_NUMBER = re.compile(r"-[\d.]")
_LONG_FLAG_WITHOUT_VALUE = re.compile(r"--[^=]+")
_INVALID_CHOICE = re.compile(r"invalid choice: '(?P<given>.*)' \(choose from (?P<choices>.*)\)")


class Parser(argparse.ArgumentParser):
    """An argument parser that raises `UserError` instead of exiting, and suggests the nearest flag or choice."""

    def __init__(self, prog: str, **options: Any) -> None:
        super().__init__(prog, allow_abbrev=False, **options)

    def read(self, arguments: Sequence[str]) -> argparse.Namespace:
        """Parse all the arguments, and refuse any that is unknown."""
        args, unknown = self.parse_known_args(_normalized(arguments))
        if unknown:
            flag = unknown[0].partition("=")[0]
            flag_and_value = " ".join(unknown[:2])
            hint = suggest(flag, self._option_string_actions, otherwise=f"See `{self.prog} --help`.")
            raise UserError(f"Unknown argument: {flag_and_value}. {hint}")
        return args

    def peek(self, arguments: Sequence[str]) -> argparse.Namespace:
        """Parse the flags that are known so far, and pass over the rest."""
        without_help = [argument for argument in _normalized(arguments) if argument not in HELP_FLAGS]
        args, _ = self.parse_known_args(without_help)
        return args

    def error(self, message: str) -> NoReturn:
        invalid = _INVALID_CHOICE.search(message)
        if not invalid:
            raise UserError(f"{message}. See `{self.prog} --help`.")
        which_argument = message[: invalid.start()]
        choices = invalid["choices"].replace("'", "").split(", ")
        hint = suggest(invalid["given"], choices)
        raise UserError(f"{which_argument}{invalid['given']!r} is not a choice. {hint}")


def _normalized(arguments: Sequence[str]) -> list[str]:
    """Return the arguments with hyphens for the underscores in flags, and negative numbers joined to their flags."""
    normalized: list[str] = []
    for argument in arguments:
        follows_flag = normalized and _LONG_FLAG_WITHOUT_VALUE.fullmatch(normalized[-1])
        if argument.startswith("--"):
            flag, equals, value = argument.partition("=")
            normalized.append(flag.replace("_", "-") + equals + value)
        elif follows_flag and _NEGATIVE_NUMBER.match(argument):
            normalized[-1] += f"={argument}"  # On its own, argparse would take -1e-4 for a flag.
        else:
            normalized.append(argument)
    return normalized


def count_argument(minimum: int = 1, maximum: int = 10**9) -> Callable[[str], int]:
    """Return an argparse type for a whole number in a range, which may be written as 1e3 or 1_000."""

    def read(text: str) -> int:
        from nmmo_sim.settings import parse_count

        number = parse_count(text)
        if not isinstance(number, int) or not minimum <= number <= maximum:
            raise argparse.ArgumentTypeError(f"{text!r} should be a whole number from {minimum} to {maximum:,}")
        return number

    return read


def add_allow_import(parser: argparse.ArgumentParser) -> None:
    """Add --allow-import, which is how a user lets a stored file name code."""
    parser.add_argument(
        "--allow-import",
        action="append",
        default=[],
        metavar="MODULE",
        help="a module or .py file that a task file or a config file may have imported",
    )
