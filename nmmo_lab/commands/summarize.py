"""Turn a folder's result files into upstream's score tables, and print the leaderboard."""

from collections.abc import Sequence
from pathlib import Path

from nmmo_lab.arguments import Parser


def run(parser: Parser, arguments: Sequence[str]) -> None:
    parser.add_argument("policy_dir", type=Path, metavar="POLICY_DIR", help="the folder that was evaluated")
    parser.add_argument("-p", "--prefix", default="eval_", help="read the files named PREFIX*.json [eval_]")
    options = parser.read(arguments)

    from analysis.summary import summarize

    summarize(options.policy_dir, options.prefix)
