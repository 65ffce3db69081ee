"""Train an agent with recurrent PPO. Naming a run that exists continues it."""

import argparse
from collections.abc import Sequence
from pathlib import Path

from nmmo_lab.arguments import Parser
from nmmo_lab.config.request import read_request
from nmmo_sim.errors import UserError


def run(parser: Parser, arguments: Sequence[str]) -> int:
    parser.usage = "%(prog)s [-a AGENT] [-n NAME] [--SECTION.KEY VALUE ...]"
    parser.epilog = "Turn a boolean off as in --train.no-anneal-lr, and unset a value with ~. Defaults are the agent's."
    parser.add_argument("--init-from", type=Path, metavar="POLICY", help="start a new run from this policy's weights")
    parser.add_argument("--no-track", action="store_true", help="no effect: metrics go to the run folder only")
    # Upstream's flags for what this version lacks, so that they get a plain answer
    parser.add_argument("-m", "--mode", choices=["train", "sweep", "replay"], default="train", help=argparse.SUPPRESS)
    parser.add_argument("-p", "--eval-model-path", help=argparse.SUPPRESS)
    parser.add_argument("-t", "--task-to-assign", help=argparse.SUPPRESS)
    parser.add_argument("--syllabus", action="store_true", help=argparse.SUPPRESS)
    request = read_request(parser, arguments)
    options = request.options
    for flag, given in (
        (f"-m {options.mode}", options.mode != "train"),
        ("-p, which is for replays,", options.eval_model_path),
        ("-t, which is for replays,", options.task_to_assign),
        ("--syllabus", options.syllabus),
    ):
        if given:
            raise UserError(f"{flag} is not in this version of nmmo-lab. Leave it out to train.")

    from nmmo_lab.training import run_training

    return run_training(request)
