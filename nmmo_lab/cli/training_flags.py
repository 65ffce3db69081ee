"""From the flags of `nmmo-lab train` to a `TrainingRequest`. `study` and `bench train` take these flags too."""

import argparse
from collections.abc import Sequence
from pathlib import Path
from typing import get_args

from agent_zoo.registry import DEFAULT_AGENT, Agent
from curriculum_generation.settings import SyllabusName
from nmmo_lab.cli.arguments import Parser, add_allow_import
from nmmo_lab.cli.setting_flags import add_setting_flags, given_settings
from nmmo_lab.config.files import CONFIG_FILE
from nmmo_lab.config.origin import TrainingOptions, find_origin
from nmmo_lab.config.request import TrainingRequest, training_request
from reinforcement_learning.runs.run_files import latest_policy


def request_from_flags(flags: Sequence[object]) -> TrainingRequest:
    """Return the request that `nmmo-lab train` would make of these flags, without training.

    Example:
        ```python
        settings = request_from_flags(["-a", "swift", "--train.num-envs", 4]).settings
        ```
    """
    parser = Parser("nmmo-lab train")
    add_run_flags(parser)
    args = parse_training_flags(parser, [str(flag) for flag in flags])
    return training_request(training_options(args), given_settings(args))


def add_run_flags(parser: Parser) -> None:
    """Add the flags that say what a run starts from, and who follows it."""
    parser.add_argument(
        "--init-from",
        type=latest_policy,
        metavar="POLICY",
        help="start from this policy, such as builtin:adept, or from this run's last",
    )
    parser.add_argument("--no-track", action="store_true", help="do not log to W&B, even if it is set up")
    parser.add_argument(
        "--callback", action="append", default=[], metavar="MODULE:NAME", help="follow the run with this class"
    )
    parser.add_argument(
        "--harmless-edit", metavar="REASON", help="record why an edit of the tasks or your code cannot change learning"
    )


def parse_training_flags(parser: Parser, arguments: Sequence[str]) -> argparse.Namespace:
    """Add the flags that choose an agent and its settings to a command's own, and parse them all.

    Which settings exist depends on the agent, which may depend on the run, so the arguments are read twice.
    """
    agent = _peek_at_agent(parser.prog, arguments)
    _add_origin_flags(parser)
    _add_upstream_aliases(parser)
    add_allow_import(parser)
    add_setting_flags(parser, agent)
    return parser.read(arguments)


def training_options(args: argparse.Namespace) -> TrainingOptions:
    """Return all that the parsed flags say about a run besides its settings."""
    return TrainingOptions(
        agent=args.agent,
        exp_name=args.exp_name,
        config=args.config,
        debug=args.debug,
        init_from=args.init_from,
        no_track=args.no_track,
        callback=args.callback,
        allow_import=args.allow_import,
        harmless_edit=args.harmless_edit,
    )


def _peek_at_agent(prog: str, arguments: Sequence[str]) -> Agent:
    parser = Parser(prog, add_help=False)
    _add_origin_flags(parser)
    parser.add_argument("--train.data-dir", dest="data_dir")
    args = parser.peek(arguments)
    options = TrainingOptions(agent=args.agent, exp_name=args.exp_name, config=args.config, debug=args.debug)
    return find_origin(options, args.data_dir).agent


def _add_origin_flags(parser: Parser) -> None:
    """Add the flags that decide which agent trains, and which config file is read."""
    parser.add_argument("-a", "--agent", help=f"a name under agent_zoo/, a folder or an import path [{DEFAULT_AGENT}]")
    parser.add_argument("-n", "--exp-name", metavar="NAME", help="the run's name; a run that exists is continued")
    parser.add_argument(
        "--config", type=Path, metavar="FILE", help=f"a config file [the run's own, or else ./{CONFIG_FILE}]"
    )
    parser.add_argument("--debug", action="store_true", help="a run of seconds, with the `debug` section's settings")


def _add_upstream_aliases(parser: Parser) -> None:
    """Add the flags of upstream's train.py that are settings here."""
    parser.add_argument(
        "--no-recurrence",
        action="store_const",
        const=0,
        dest="recurrent.num_layers",
        default=argparse.SUPPRESS,
        help="the same as --recurrent.num-layers 0",
    )
    parser.add_argument(
        "--syllabus",
        nargs="?",
        const="staged",
        choices=get_args(SyllabusName),
        dest="run.sampler",
        default=argparse.SUPPRESS,
        help="the same as --sampler; alone, it means staged",
    )
