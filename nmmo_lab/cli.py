"""`nmmo-lab COMMAND`. A command's module is imported only when it runs, so that help is quick."""

import argparse
import importlib
import logging
import os
import re
import sys
from collections.abc import Sequence

from nmmo_lab.arguments import Parser
from nmmo_sim.errors import UserError, suggest

COMMANDS = {
    "train": "train an agent, or continue a run",
    "evaluate": "play a folder of policies on the held-out tasks",
    "summarize": "turn a folder's results into score tables",
    "inspect": "say what a policy file is",
    "import": "convert one of upstream's checkpoints",
    "new-agent": "write a small agent of your own to start from",
    "tasks": "list a task set",
    "config": "print the default config.yaml",
    "install": "install the real nmmo package",
    "verify": "check the native engine against nmmo, tick by tick",
    "bench": "measure the speed of the engine or of training",
}
_MODULE_NAMES = {"import": "import_policy", "new-agent": "new_agent"}
_PACKAGES = ("nmmo_lab", "analysis", "evaluation", "reinforcement_learning", "agent_zoo", "nmmo_sim")


def _show_notices() -> None:
    handler = logging.StreamHandler(sys.stderr)
    for package in _PACKAGES:
        logger = logging.getLogger(package)
        logger.handlers, logger.propagate = [handler], False
        logger.setLevel(logging.INFO)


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
    module = importlib.import_module(f"nmmo_lab.commands.{_MODULE_NAMES.get(command, command)}")
    return module.run(Parser(f"nmmo-lab {command}", description=module.__doc__), rest) or 0


def main(arguments: Sequence[str] | None = None) -> int:
    _show_notices()
    try:
        return _run(list(sys.argv[1:] if arguments is None else arguments))
    except UserError as error:
        message = str(error)
    except BrokenPipeError:  # as in `nmmo-lab tasks list training | head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 1
    except OSError as error:
        message = f"{error.filename}: {error.strerror}." if error.filename else str(error)
    except (MemoryError, RuntimeError) as error:
        if isinstance(error, RuntimeError) and not re.search("out of memory|can't allocate memory", str(error)):
            raise
        message = "Out of memory. Lower train.num_envs, train.batch_rows or train.batch_size."
    except ModuleNotFoundError as error:
        message = f"{error}. Run `make setup`, and then `source .venv/bin/activate`; or install it with pip."
    except KeyboardInterrupt:
        print("Interrupted.", file=sys.stderr)
        return 130
    print(f"error: {message}", file=sys.stderr)
    return 2
