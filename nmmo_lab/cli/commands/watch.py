"""Watch a policy, or those of a folder, play on the evaluation's maps, live in the browser."""

import logging
from collections.abc import Sequence
from pathlib import Path

from nmmo_lab.cli.arguments import Parser, count_argument
from nmmo_lab.cli.browser import open_in_browser
from nmmo_lab.cli.play_flags import add_play_flags, play_request

log = logging.getLogger(__name__)


def _add_flags(parser: Parser) -> None:
    parser.add_argument(
        "policy_dir", type=Path, metavar="POLICY_DIR", help="a folder of policies, or one policy, such as builtin:adept"
    )
    parser.add_argument("-c", "--curriculum", metavar="TASKS", help="a task set or task file [heldout]")
    parser.add_argument(
        "-t", "--task-to-assign", metavar="TASK", help="give every agent the task of this index or name"
    )
    parser.add_argument(
        "--host", default="127.0.0.1", help="the address to listen on; anyone who reaches it can watch [127.0.0.1]"
    )
    parser.add_argument(
        "--port", type=count_argument(0, 65535), default=0, help="the port to listen on [any that is free]"
    )
    parser.add_argument("--speed", type=count_argument(1, 1000), default=10, metavar="N", help="ticks a second [10]")
    parser.add_argument("--no-open", action="store_true", help="only print the address")
    parser.add_argument("--gif", type=Path, metavar="FILE", help="write a short animation instead")
    add_play_flags(parser)


def run(parser: Parser, arguments: Sequence[str]) -> None:
    _add_flags(parser)
    args = parser.read(arguments)
    request = play_request(args)

    from nmmo_lab.workflows.replays import animate_episode, watch_live

    if args.gif:
        changed = [name for name in ("host", "port", "speed") if getattr(args, name) != parser.get_default(name)]
        if changed:
            log.warning("--gif ignores %s.", ", ".join(f"--{name}" for name in changed))
        animate_episode(request, args.task_to_assign, args.gif)
        return

    def announce(url: str) -> None:
        print(f"Watch at {url} (Ctrl-C stops).", flush=True)
        if not args.no_open:
            open_in_browser(url)

    watch_live(
        request, args.task_to_assign, host=args.host, port=args.port, ticks_per_second=args.speed, announce=announce
    )
