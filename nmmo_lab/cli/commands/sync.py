"""Upload a run to S3 or any other fsspec URL, or fetch it back."""

from collections.abc import Sequence
from pathlib import Path

from nmmo_lab.cli.arguments import Parser


def run(parser: Parser, arguments: Sequence[str]) -> None:
    add = parser.add_argument
    add("run", type=Path, metavar="RUN", help="the run's folder")
    add("url", metavar="URL", help="its folder in the store, such as s3://bucket/runs/first")
    add("--all", action="store_true", help="every policy file, not just the latest and the best")
    direction = parser.add_mutually_exclusive_group().add_argument
    direction("--fetch", action="store_true", help="from the store to RUN")
    direction("--delete-local", action="store_true", help="then delete the older policy files that the store holds")
    options = parser.read(arguments)

    from nmmo_lab.sync import transfer

    if options.fetch:
        transfer.fetch(options.run, options.url, options.all)
    else:
        transfer.upload(options.run, options.url, options.all, options.delete_local)
