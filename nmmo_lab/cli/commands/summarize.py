"""Turn a folder's result files into upstream's score tables, and print the leaderboard."""

from collections.abc import Sequence
from pathlib import Path

from nmmo_lab.cli.arguments import Parser


def run(parser: Parser, arguments: Sequence[str]) -> None:
    parser.add_argument(
        "folders", type=Path, nargs="+", metavar="DIR", help="the folder, or the runs, that were evaluated"
    )
    parser.add_argument("-p", "--prefix", default="eval_", help="read the files named PREFIX*.json [eval_]")
    parser.add_argument(
        "--all-pairs", action="store_true", help="of runs, compare every pair of groups, even if there are over 12"
    )
    args = parser.read(arguments)

    from analysis.tables.study_summary import runs_to_summarize, summarize_runs
    from analysis.tables.summary import summarize

    runs = runs_to_summarize(args.folders, args.prefix)
    if runs:
        summarize_runs(runs, args.folders[0], args.prefix, all_pairs=args.all_pairs)
    else:
        summarize(args.folders[0], args.prefix)
