"""Turn a replay, ours or nmmo's, into one HTML page that plays it offline."""

from collections.abc import Sequence
from pathlib import Path

from nmmo_common.errors import UserError
from nmmo_common.files import write_text
from nmmo_lab.cli.arguments import Parser
from nmmo_lab.cli.browser import open_in_browser


def run(parser: Parser, arguments: Sequence[str]) -> None:
    parser.add_argument("replay", type=Path, metavar="REPLAY", help="a .replay.lzma or .replay.json")
    parser.add_argument("-o", "--output", type=Path, metavar="FILE.html", help="the page to write [beside the replay]")
    parser.add_argument(
        "--gif", type=Path, metavar="FILE", help="write a short animation, and then write the page only if -o is given"
    )
    parser.add_argument("--no-open", action="store_true", help="do not open the page")
    args = parser.read(arguments)
    outputs = [path.resolve() for path in (args.output, args.gif) if path]
    if args.replay.resolve() in outputs:
        raise UserError(f"That would write over the replay, {args.replay}. Choose another name.")

    from analysis.viewer.scenes import scenes_of_replay

    if args.gif:
        from analysis.viewer.animation import write_gif

        write_gif(args.gif, scenes_of_replay(args.replay))
        print(f"Wrote {args.gif}.")
    if args.output or not args.gif:
        from analysis.viewer.page import viewer_page

        html = viewer_page(scenes_of_replay(args.replay))
        path = args.output or args.replay.with_suffix(".html")
        write_text(path, html)
        print(f"Wrote {path}.")
        if not args.no_open:
            open_in_browser(path.resolve().as_uri())
