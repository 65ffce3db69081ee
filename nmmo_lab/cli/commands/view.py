"""Turn a replay, ours or nmmo's, into one HTML page that plays it offline."""

from collections.abc import Sequence
from pathlib import Path

from nmmo_common.errors import UserError
from nmmo_common.files import write_text
from nmmo_lab.cli.arguments import Parser
from nmmo_lab.cli.browser import open_in_browser
from nmmo_lab.outputs import ANIMATION, PAGE, check_output


def run(parser: Parser, arguments: Sequence[str]) -> None:
    parser.add_argument(
        "replays", type=Path, nargs="+", metavar="REPLAY", help="a .replay.lzma or .replay.json; of several, the newest"
    )
    parser.add_argument("-o", "--output", type=Path, metavar="FILE.html", help="the page to write [beside the replay]")
    parser.add_argument(
        "--gif", type=Path, metavar="FILE", help="write a short animation, and then write the page only if -o is given"
    )
    parser.add_argument("--no-open", action="store_true", help="do not open the page")
    args = parser.read(arguments)

    from analysis.viewer.scenes import scenes_of_replay
    from evaluation.replays.replay_files import metadata_path

    replay = _newest(args.replays)
    inputs = [*args.replays, metadata_path(replay)]
    page = args.output if args.output or args.gif else replay.with_suffix(".html")
    if page:
        check_output(page, PAGE, "-o", inputs)
    if args.gif:
        check_output(args.gif, ANIMATION, "--gif", inputs)
    if page and args.gif and page.resolve() == args.gif.resolve():
        raise UserError(f"-o and --gif both name {page}. Give each a file of its own.")

    if args.gif:
        from analysis.viewer.animation import write_gif

        write_gif(args.gif, scenes_of_replay(replay))
        print(f"Wrote {args.gif}.")
    if page:
        from analysis.viewer.page import viewer_page

        write_text(page, viewer_page(scenes_of_replay(replay)))
        print(f"Wrote {page}.")
        if not args.no_open:
            open_in_browser(page.resolve().as_uri())


def _newest(replays: Sequence[Path]) -> Path:
    """Return the one replay that was named, or the last to be written of several, as a shell's pattern gives."""
    from evaluation.replays.replay_files import METADATA_SUFFIX

    for path in replays:
        if path.is_dir():
            raise UserError(f"{path} is a folder. Name one of the replays in it.")
    if len(replays) == 1:
        return replays[0]

    for path in replays:
        if path.suffix not in (".lzma", ".json") or path.name.endswith(METADATA_SUFFIX):
            raise UserError(f"{path} is not a replay. Name only replays, and the page to write with -o.")
        if not path.is_file():
            raise UserError(f"There is no replay {path}.")
    newest = max(replays, key=lambda path: (path.stat().st_mtime_ns, path.name))
    print(f"Opening {newest}, which is the newest of the {len(replays)} replays.")
    return newest
