"""Write one self-contained HTML page about folders of results, runs, or folders of runs."""

from collections.abc import Sequence
from pathlib import Path

from nmmo_lab.cli.arguments import Parser


def run(parser: Parser, arguments: Sequence[str]) -> None:
    parser.add_argument(
        "folders", type=Path, nargs="+", metavar="DIR", help="runs, folders of runs, or folders of results"
    )
    parser.add_argument(
        "-o", "--output", type=Path, metavar="FILE.html", help="the page to write [report.html, in the first folder]"
    )
    parser.add_argument("-p", "--prefix", default="eval_", help="read the result files named PREFIX*.json [eval_]")
    parser.add_argument(
        "--figures", action="append", default=[], choices=["png", "pdf", "svg"], help="also save each figure"
    )
    args = parser.read(arguments)

    from nmmo_lab.api.functions import report

    report(*args.folders, output=args.output, prefix=args.prefix, figures=args.figures)
