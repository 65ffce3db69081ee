"""Train an agent with recurrent PPO. Naming a run that exists continues it."""

from collections.abc import Sequence
from pathlib import Path

from nmmo_common.errors import UserError
from nmmo_lab.cli.arguments import Parser, count_argument
from nmmo_lab.config.request import read_request
from reinforcement_learning.runs.run_files import latest_policy

# The flags that belong to one mode
_MODE_OF = {
    "-p": ("eval_model_path", "replay"),
    "-t": ("task_to_assign", "replay"),
    "--gif": ("gif", "replay"),
    "--trials": ("trials", "sweep"),
    "--wandb-sweep": ("wandb_sweep", "sweep"),
}


def add_training_flags(parser: Parser) -> None:
    add = parser.add_argument
    add("--init-from", type=latest_policy, metavar="POLICY", help="start from this policy, or from this run's last")
    add("--no-track", action="store_true", help="do not log to W&B, even if it is set up")
    add("--callback", action="append", default=[], metavar="MODULE:NAME", help="follow the run with this class")


def run(parser: Parser, arguments: Sequence[str]) -> int:
    parser.usage = "%(prog)s [-m MODE] [-a AGENT] [-n NAME] [--SECTION.KEY VALUE ...]"
    parser.epilog = "Turn a boolean off as in --train.no-anneal-lr, and unset a value with ~. Defaults are the agent's."
    add_training_flags(parser)
    add = parser.add_argument
    add("-m", "--mode", choices=["train", "sweep", "replay"], default="train", help="[train]")
    add("-p", "--eval-model-path", type=Path, metavar="DIR", help="replay: the policies, whose folder gets the replay")
    add("-t", "--task-to-assign", metavar="TASK", help="replay: give every agent the task of this index or name")
    add("--gif", type=Path, metavar="FILE", help="replay: also write a short animation")
    add(
        "--trials",
        type=count_argument(),
        metavar="N",
        help="sweep: all workers' trials [its run_cap, a whole grid, or 20]",
    )
    add("--wandb-sweep", nargs="?", const="new", metavar="ID", help="sweep: let W&B choose, in a new sweep or this one")
    request = read_request(parser, arguments)
    options = request.options
    for flag, (name, mode) in _MODE_OF.items():
        if getattr(options, name) is not None and options.mode != mode:
            raise UserError(f"{flag} is for -m {mode}. Add that, or leave it out.")

    if options.mode == "sweep":
        from nmmo_lab.experiments.sweeps.running import run_sweep

        return run_sweep(request)
    if options.mode == "replay":
        if options.eval_model_path is None:
            raise UserError("-m replay needs the folder of policies to play. Give it with -p.")
        from nmmo_lab.workflows.replays import run_replay

        return run_replay(request)
    from nmmo_lab.workflows.training import run_training

    return run_training(request)
