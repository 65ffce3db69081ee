"""Write one self-contained HTML page about folders of results, runs, or folders of runs."""

from collections.abc import Sequence
from pathlib import Path

from nmmo_lab.cli.arguments import Parser


def run(parser: Parser, arguments: Sequence[str]) -> None:
    add = parser.add_argument
    add("folders", type=Path, nargs="+", metavar="DIR")
    add("-o", "--output", type=Path, metavar="FILE.html", help="[report.html, in the first folder]")
    add("-p", "--prefix", default="eval_", help="read the result files named PREFIX*.json [eval_]")
    add("--figures", action="append", default=[], choices=["png", "pdf", "svg"], help="also save each figure")
    options = parser.read(arguments)

    from nmmo_lab.api.functions import report

    report(*options.folders, output=options.output, prefix=options.prefix, figures=options.figures)
