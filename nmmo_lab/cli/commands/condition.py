"""For each task, record an episode in which every agent has it."""

from collections.abc import Sequence
from pathlib import Path

from nmmo_lab.cli.arguments import Parser, count_argument
from nmmo_lab.cli.play_flags import add_play_flags, play_request


def _add_flags(parser: Parser) -> None:
    parser.add_argument(
        "policy_dir",
        type=Path,
        metavar="POLICY_DIR",
        help="a folder of policies, which also gets the replays; or one policy, whose replays go to replays/NAME",
    )
    parser.add_argument("-c", "--curriculum", metavar="TASKS", help="a task set or task file [heldout]")
    parser.add_argument(
        "-t",
        "--task-to-assign",
        action="append",
        default=[],
        metavar="TASK",
        help="a task to record, by its index or name [every task]",
    )
    parser.add_argument(
        "-r", "--repeat", type=count_argument(), default=1, metavar="N", help="episodes for each task [1]"
    )
    parser.add_argument(
        "--no-replays", action="store_true", help="write only the metadata, which is all that the table needs"
    )
    add_play_flags(parser)


def run(parser: Parser, arguments: Sequence[str]) -> None:
    _add_flags(parser)
    args = parser.read(arguments)
    request = play_request(args)

    from nmmo_lab.workflows.replays import record_each_task

    record_each_task(request, args.task_to_assign, repeats=args.repeat, with_replays=not args.no_replays)
