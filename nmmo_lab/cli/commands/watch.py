"""Watch the policies of a folder play on the evaluation's maps, live in the browser."""

from collections.abc import Sequence
from pathlib import Path

from nmmo_lab.cli.arguments import Parser, count_argument
from nmmo_lab.cli.play_flags import add_play_flags
from nmmo_lab.config.request import read_play_settings


def run(parser: Parser, arguments: Sequence[str]) -> None:
    add = parser.add_argument
    add("policy_dir", type=Path, metavar="POLICY_DIR", help="the folder of policies")
    add("-c", "--curriculum", metavar="TASKS", help="a task set or task file [heldout]")
    add("-t", "--task-to-assign", metavar="TASK", help="give every agent the task of this index or name")
    add("--host", default="127.0.0.1", help="the address to listen on; anyone who reaches it can watch [127.0.0.1]")
    add("--port", type=count_argument(0, 65535), default=0, help="[any that is free]")
    add("--speed", type=count_argument(1, 1000), default=10, metavar="N", help="ticks a second [10]")
    add("--no-open", action="store_true", help="only print the address")
    add("--gif", type=Path, metavar="FILE", help="write a short animation instead")
    add_play_flags(parser)
    options = parser.read(arguments)
    settings = read_play_settings(options)

    from nmmo_lab.workflows.replays import run_watch

    run_watch(options, settings)
