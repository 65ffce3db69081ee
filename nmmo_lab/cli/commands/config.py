"""Print every setting with its default and its help, as a config.yaml to edit."""

from collections.abc import Sequence

from nmmo_lab.cli.arguments import Parser
from nmmo_lab.config.files import default_config


def run(parser: Parser, arguments: Sequence[str]) -> None:
    parser.read(arguments)
    print(default_config(), end="")
