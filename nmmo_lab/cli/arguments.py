"""argparse, with one-line errors and flags that take hyphens or underscores."""

import argparse
import re
from collections.abc import Callable, Sequence
from typing import Any, NoReturn

from nmmo_common.errors import UserError, suggest


def _normalize(arguments: Sequence[str]) -> list[str]:
    normalized: list[str] = []
    for argument in arguments:
        if argument.startswith("--"):
            flag, equals, value = argument.partition("=")
            normalized.append(flag.replace("_", "-") + equals + value)
        elif re.match(r"-[\d.]", argument) and normalized and re.fullmatch(r"--[^=]+", normalized[-1]):
            normalized[-1] += f"={argument}"  # argparse takes -1e-4 for a flag
        else:
            normalized.append(argument)
    return normalized


def flag_words(flag: str, value: object) -> list[str]:
    """For a hint, with `shlex.join`. A value such as -lr3 would be read as a flag if it stood alone."""
    return (
        [f"{flag}={value}"]
        if re.match(r"-[^\d.]" if flag.startswith("--") else "-", str(value))
        else [flag, str(value)]
    )


class Parser(argparse.ArgumentParser):
    def __init__(self, prog: str, **options: Any) -> None:
        super().__init__(prog, allow_abbrev=False, **options)

    def error(self, message: str) -> NoReturn:
        if wrong := re.search(r"invalid choice: '(.*)' \(choose from (.*)\)", message):
            choices = wrong[2].replace("'", "").split(", ")
            raise UserError(f"{message[: wrong.start()]}{wrong[1]!r} is not a choice. {suggest(wrong[1], choices)}")
        raise UserError(f"{message}. See `{self.prog} --help`.")

    def peek(self, arguments: Sequence[str]) -> argparse.Namespace:
        """Read the flags that are known so far, and pass over the rest."""
        return self.parse_known_args([a for a in _normalize(arguments) if a not in ("-h", "--help")])[0]

    def read(self, arguments: Sequence[str]) -> argparse.Namespace:
        options, unknown = self.parse_known_args(_normalize(arguments))
        if unknown:
            flag = unknown[0].partition("=")[0]
            hint = suggest(flag, self._option_string_actions, otherwise=f"See `{self.prog} --help`.")
            raise UserError(f"Unknown argument: {' '.join(unknown[:2])}. {hint}")
        return options


def add_allow_import(parser: argparse.ArgumentParser) -> None:
    text = "a module or .py file that a task file or a config file may have imported"
    parser.add_argument("--allow-import", action="append", default=[], metavar="MODULE", help=text)


def count_argument(least: int = 1, most: int = 10**9) -> Callable[[str], int]:
    """An argparse type for a whole number, which may be written as 1e3 or 1_000."""

    def read(text: str) -> int:
        from nmmo_sim.settings import parse_count

        number = parse_count(text)
        if not isinstance(number, int) or not least <= number <= most:
            raise argparse.ArgumentTypeError(f"{text!r} should be a whole number from {least} to {most:,}")
        return number

    return read
