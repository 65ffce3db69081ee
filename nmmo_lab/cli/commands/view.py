"""Turn a replay, ours or nmmo's, into one HTML page that plays it offline."""

from collections.abc import Sequence
from pathlib import Path

from nmmo_common.errors import UserError
from nmmo_common.files import write_text
from nmmo_lab.cli.arguments import Parser
from nmmo_lab.cli.browser import open_in_browser


def run(parser: Parser, arguments: Sequence[str]) -> None:
    add = parser.add_argument
    add("replay", type=Path, metavar="REPLAY", help="a .replay.lzma or .replay.json")
    add("-o", "--output", type=Path, metavar="FILE.html", help="[beside the replay]")
    add("--gif", type=Path, metavar="FILE", help="write a short animation; the page too only with -o")
    add("--no-open", action="store_true", help="do not open the page")
    options = parser.read(arguments)
    if options.replay.resolve() in [path.resolve() for path in (options.output, options.gif) if path]:
        raise UserError(f"That would write over the replay, {options.replay}. Choose another name.")

    from analysis.viewer.scenes import scenes_of_replay

    if options.gif:
        from analysis.viewer.animation import write_gif

        write_gif(options.gif, scenes_of_replay(options.replay))
        print(f"Wrote {options.gif}.")
    if options.output or not options.gif:
        from analysis.viewer.page import viewer_page

        html = viewer_page(scenes_of_replay(options.replay))
        write_text(path := options.output or options.replay.with_suffix(".html"), html)
        print(f"Wrote {path}.")
        if not options.no_open:
            open_in_browser(path.resolve().as_uri())
