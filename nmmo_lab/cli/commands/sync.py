"""Upload a run to S3 or any other fsspec URL, or fetch it back."""

from collections.abc import Sequence
from pathlib import Path

from nmmo_lab.cli.arguments import Parser


def run(parser: Parser, arguments: Sequence[str]) -> None:
    parser.add_argument("run", type=Path, metavar="RUN", help="the run's folder")
    parser.add_argument("url", metavar="URL", help="its folder in the store, such as s3://bucket/runs/first")
    parser.add_argument("--all", action="store_true", help="copy every policy file, not just the latest and the best")
    direction = parser.add_mutually_exclusive_group()
    direction.add_argument("--fetch", action="store_true", help="copy from the store to RUN instead")
    direction.add_argument(
        "--delete-local", action="store_true", help="then delete the older policy files that the store holds"
    )
    args = parser.read(arguments)

    from nmmo_lab.sync import transfer

    if args.fetch:
        transfer.fetch(args.run, args.url, args.all)
    else:
        transfer.upload(args.run, args.url, args.all, args.delete_local)
