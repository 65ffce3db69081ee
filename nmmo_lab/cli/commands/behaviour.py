"""Write task_conditioning.tsv: for each task, what its agents did in the replays of a folder."""

from collections.abc import Sequence
from pathlib import Path

from nmmo_lab.cli.arguments import Parser


def run(parser: Parser, arguments: Sequence[str]) -> None:
    parser.add_argument(
        "policy_dir",
        type=Path,
        metavar="POLICY_DIR",
        help="a folder with *.metadata.json files, or nmmo's *.metadata.pkl",
    )
    args = parser.read(arguments)

    from analysis.results.behaviour import write_behaviour_table

    write_behaviour_table(args.policy_dir)
