"""The entry point of `nmmo-lab COMMAND`. A command's module is imported only when it runs, so that help is quick."""

import argparse
import importlib
import io
import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, redirect_stdout, suppress
from pathlib import Path
from types import ModuleType
from typing import Any, TextIO

from nmmo_common.errors import UserError, suggest
from nmmo_common.partial_files import is_disk_full
from nmmo_common.user_code.loader import one_version_of_code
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
# Every other command has a module of its own name.
_MODULE_OF_COMMAND = {"import": "import_policy", "new-agent": "new_agent"}

_EXIT_BROKEN_PIPE = 1
_EXIT_USER_ERROR = 2
_EXIT_INTERRUPTED = 130


def main(arguments: Sequence[str] | None = None) -> int:
    """Run a command line, by default this process's, and return its exit code."""
    if arguments is None:
        arguments = sys.argv[1:]
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # A name that the terminal cannot encode is still shown.
    try:
        with showing_notices(), as_user_errors(), one_version_of_code(), _checked_output():
            return _run_command(list(arguments))
    except UserError as error:
        _report_error(str(error))
        return _EXIT_USER_ERROR
    except BrokenPipeError:
        # The reader has gone, as in `nmmo-lab tasks list training | head`.
        _drop_output(sys.stdout)
        return _EXIT_BROKEN_PIPE
    except KeyboardInterrupt:
        print("Interrupted.", file=sys.stderr)
        return _EXIT_INTERRUPTED


def command_module(command: str) -> ModuleType:
    """Import the module of one of the `COMMANDS`. Its docstring describes the command, and its `run` runs it."""
    module_name = _MODULE_OF_COMMAND.get(command, command)
    return importlib.import_module(f"nmmo_lab.cli.commands.{module_name}")


def _run_command(arguments: list[str]) -> int:
    if not arguments or arguments[0].startswith("-"):
        # This prints the help and exits, or refuses the flag.
        _overview_parser().parse_args(arguments[:1] or ["--help"])
    command, *command_arguments = arguments
    if command not in COMMANDS:
        raise UserError(f"There is no command {command!r}. {suggest(command, COMMANDS)}")
    module = command_module(command)
    parser = Parser(f"nmmo-lab {command}", description=module.__doc__)
    return module.run(parser, command_arguments) or 0


class _Output:
    """Standard output, which names itself in the error of a full disk."""

    def __init__(self, stream: TextIO) -> None:
        self._stream = stream

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)

    def write(self, text: str) -> int:
        with self._naming_full_disk():
            return self._stream.write(text)

    def flush(self) -> None:
        with self._naming_full_disk():
            self._stream.flush()

    @contextmanager
    def _naming_full_disk(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            if is_disk_full(error):
                error.filename = "The file that the output is sent to"
                _drop_output(self._stream)
            raise


@contextmanager
def _checked_output() -> Iterator[None]:
    """Make sure that what the block prints is written, as in `nmmo-lab config > config.yaml`, or else raise."""
    if not sys.stdout:  # A process without a console has none.
        yield
        return
    with redirect_stdout(_Output(sys.stdout)):
        yield
        sys.stdout.flush()


def _drop_output(stream: TextIO) -> None:
    """Point a stream that has failed at the null device, since Python's last flush would fail again."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())


def _overview_parser() -> Parser:
    """Return a parser whose help lists the commands."""
    lines = [f"  {name:<11}{summary}" for name, summary in COMMANDS.items()]
    return Parser(
        "nmmo-lab",
        usage="nmmo-lab COMMAND [--help]",
        description="\n".join(["commands:", *lines]),
        formatter_class=argparse.RawTextHelpFormatter,
    )


def _report_error(message: str) -> None:
    print(f"error: {message}", file=sys.stderr)
    # torchrun hides exit codes, so a script above it learns of a user's error from this file.
    error_file = os.environ.get("NMMO_LAB_ERROR_FILE")
    if error_file:
        with suppress(OSError):
            Path(error_file).write_text(f"{message}\n")
