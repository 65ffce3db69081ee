"""Train an agent, by default with recurrent PPO. Naming a run that exists continues it."""

import argparse
from collections.abc import Sequence
from pathlib import Path

from nmmo_common.errors import UserError
from nmmo_lab.cli.arguments import Parser, count_argument
from nmmo_lab.cli.play_flags import add_yardstick_flag
from nmmo_lab.cli.setting_flags import given_settings
from nmmo_lab.cli.training_flags import add_run_flags, parse_training_flags, training_options
from nmmo_lab.config.request import TrainingRequest, replay_request, training_request


def _add_flags(parser: Parser) -> None:
    parser.usage = "%(prog)s [-m MODE] [-a AGENT] [-n NAME] [--SECTION.KEY VALUE ...]"
    parser.epilog = "Turn a boolean off as in --train.no-anneal-lr, and unset a value with ~. Defaults are the agent's."
    add_run_flags(parser)
    parser.add_argument(
        "-m",
        "--mode",
        choices=["train", "sweep", "replay"],
        default="train",
        help="train one run, search over settings, or record a replay [train]",
    )
    parser.add_argument(
        "-p",
        "--eval-model-path",
        type=Path,
        metavar="DIR",
        help="with -m replay, the folder of policies to play, which also gets the replay",
    )
    parser.add_argument(
        "-t", "--task-to-assign", metavar="TASK", help="with -m replay, give every agent the task of this index or name"
    )
    add_yardstick_flag(parser, condition="with -m replay, ")
    parser.add_argument("--gif", type=Path, metavar="FILE", help="with -m replay, also write a short animation")
    parser.add_argument(
        "--trials",
        type=count_argument(),
        metavar="N",
        help="with -m sweep, the number of trials of all workers together [the sweep's run_cap, a whole grid, or 20]",
    )
    parser.add_argument(
        "--wandb-sweep",
        nargs="?",
        const="new",
        metavar="ID",
        help="with -m sweep, let W&B choose the trials, in a new sweep or in the one with this id",
    )


def run(parser: Parser, arguments: Sequence[str]) -> int:
    _add_flags(parser)
    args = parse_training_flags(parser, arguments)
    make_request = replay_request if args.mode == "replay" else training_request
    request = make_request(training_options(args), given_settings(args))
    _refuse_flags_of_other_modes(args)

    if args.mode == "replay":
        return _replay(request, args)
    if args.mode == "sweep":
        if request.populations:
            raise UserError("A sweep judges one policy, so it takes no populations. Use `nmmo-lab study` for those.")
        from nmmo_lab.experiments.sweeps.running import run_sweep

        return run_sweep(request, trials=args.trials, wandb_sweep=args.wandb_sweep)

    from nmmo_lab.workflows.training import run_training

    return run_training(request)


def _refuse_flags_of_other_modes(args: argparse.Namespace) -> None:
    flags_of_mode = {
        "replay": {
            "-p": args.eval_model_path,
            "-t": args.task_to_assign,
            "--gif": args.gif,
            "--yardstick": args.yardstick or None,
        },
        "sweep": {"--trials": args.trials, "--wandb-sweep": args.wandb_sweep},
    }
    for mode, flags in flags_of_mode.items():
        for flag, value in flags.items():
            if value is not None and mode != args.mode:
                raise UserError(f"{flag} is for -m {mode}. Add that, or leave it out.")


def _replay(request: TrainingRequest, args: argparse.Namespace) -> int:
    if args.eval_model_path is None:
        raise UserError(
            "-m replay needs the folder of policies to play. Give it with -p. With a --yardstick, it may be empty."
        )

    from nmmo_lab.workflows.replays import record_replay

    record_replay(request, args.eval_model_path, args.yardstick, wanted_task=args.task_to_assign, gif=args.gif)
    return 0
