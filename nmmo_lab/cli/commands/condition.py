"""For each task, record an episode in which every agent has it."""

from collections.abc import Sequence
from pathlib import Path

from nmmo_lab.cli.arguments import Parser, count_argument
from nmmo_lab.cli.play_flags import add_play_flags
from nmmo_lab.config.request import read_play_settings


def run(parser: Parser, arguments: Sequence[str]) -> None:
    add = parser.add_argument
    add("policy_dir", type=Path, metavar="POLICY_DIR", help="the folder of policies, which also gets the replays")
    add("-c", "--curriculum", metavar="TASKS", help="a task set or task file [heldout]")
    add("-t", "--task-to-assign", action="append", default=[], metavar="TASK", help="an index or name [every task]")
    add("-r", "--repeat", type=count_argument(), default=1, metavar="N", help="episodes for each task [1]")
    add("--no-replays", action="store_true", help="write only the metadata, which is all that the table needs")
    add_play_flags(parser)
    options = parser.read(arguments)
    settings = read_play_settings(options)

    from nmmo_lab.workflows.replays import run_conditioning

    run_conditioning(options, settings)
