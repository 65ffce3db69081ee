"""`nmmo-lab COMMAND`. A command's module is imported only when it runs, so that help is quick."""

import argparse
import importlib
import io
import os
import sys
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from nmmo_common.errors import UserError, suggest
from nmmo_lab.cli.arguments import Parser
from nmmo_lab.notices import as_user_errors, showing_notices

COMMANDS = {
    "train": "train an agent, or continue a run",
    "study": "train a grid of settings over several seeds",
    "evaluate": "play a folder of policies on the held-out tasks",
    "summarize": "turn a folder's results into score tables",
    "report": "write an HTML page about results or runs",
    "view": "turn a replay into a page that plays it",
    "watch": "watch a folder of policies play, live in the browser",
    "record": "write a player's steps to a file, for offline learning",
    "condition": "record how policies play when all have one task",
    "behaviour": "tabulate what agents did for each task, from replays",
    "status": "say how far some runs have got",
    "sync": "copy a run to S3 or another store, or back",
    "inspect": "say what a policy file is",
    "import": "convert one of upstream's checkpoints",
    "new-agent": "write a small agent of your own to start from",
    "tasks": "list, check, embed, export or plot tasks",
    "games": "list the games that --game takes",
    "rules": "list the rules that --rule takes",
    "config": "print the default config.yaml",
    "install": "install the real nmmo, or PufferLib",
    "verify": "check the native engine against nmmo, tick by tick",
    "bench": "measure the speed of the engine or of training",
}
_MODULE_NAMES = {"import": "import_policy", "new-agent": "new_agent"}


def _run(arguments: list[str]) -> int:
    if not arguments or arguments[0].startswith("-"):
        listing = "commands:\n" + "\n".join(f"  {name:<11}{text}" for name, text in COMMANDS.items())
        parser = Parser(
            "nmmo-lab",
            usage="nmmo-lab COMMAND [--help]",
            description=listing,
            formatter_class=argparse.RawTextHelpFormatter,
        )
        parser.parse_args(arguments[:1] or ["--help"])
    command, *rest = arguments
    if command not in COMMANDS:
        raise UserError(f"There is no command {command!r}. {suggest(command, COMMANDS)}")
    module = importlib.import_module(f"nmmo_lab.cli.commands.{_MODULE_NAMES.get(command, command)}")
    return module.run(Parser(f"nmmo-lab {command}", description=module.__doc__), rest) or 0


def main(arguments: Sequence[str] | None = None) -> int:
    if isinstance(sys.stdout, io.TextIOWrapper):  # a name that the terminal cannot show is still shown
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        with showing_notices(), as_user_errors():
            return _run(list(sys.argv[1:] if arguments is None else arguments))
    except UserError as error:
        message = str(error)
    except BrokenPipeError:  # as in `nmmo-lab tasks list training | head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 1
    except KeyboardInterrupt:
        print("Interrupted.", file=sys.stderr)
        return 130
    print(f"error: {message}", file=sys.stderr)
    if error_file := os.environ.get("NMMO_LAB_ERROR_FILE"):  # for a script above torchrun, which hides exit codes
        with suppress(OSError):
            Path(error_file).write_text(f"{message}\n")
    return 2
