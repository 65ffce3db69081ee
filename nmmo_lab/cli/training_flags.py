"""From the flags of `nmmo-lab train` to a `TrainingRequest`. `study` and `bench train` take these flags too."""

import argparse
import re
from collections.abc import Sequence
from pathlib import Path
from typing import get_args

from agent_zoo.registry import DEFAULT_AGENT
from curriculum_generation.settings import SyllabusName
from nmmo_lab.cli.arguments import Parser, add_allow_import
from nmmo_lab.cli.setting_flags import add_setting_flags, given_settings
from nmmo_lab.config.chosen import written_values
from nmmo_lab.config.files import CONFIG_FILE
from nmmo_lab.config.origin import RunOrigin, TrainingOptions, find_origin
from nmmo_lab.config.request import TrainingRequest, training_request
from nmmo_sim.settings import Section
from reinforcement_learning.algorithms.learners import import_learner, is_custom_learner
from reinforcement_learning.algorithms.spec import OWN_LEARNER_SECTION
from reinforcement_learning.runs.run_files import latest_policy

_OWN_LEARNER_FLAG = re.compile(rf"--{OWN_LEARNER_SECTION}\.([\w-]+)")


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

    Which settings exist depends on the agent and the learner, which may depend on the run, so the arguments are read
    twice.
    """
    early_args = _peek(parser.prog, arguments)
    origin = _origin_of(early_args)
    own_learner = _own_learner_section(origin, early_args)
    _add_origin_flags(parser)
    _add_upstream_aliases(parser)
    add_allow_import(parser)
    add_setting_flags(parser, origin.agent, own_learner)
    if own_learner is None:
        _add_unchecked_learner_flags(parser, arguments)
    return parser.read(arguments)


def training_options(args: argparse.Namespace) -> TrainingOptions:
    """Return all that the parsed flags say about a run besides its settings."""
    return TrainingOptions(
        agent=args.agent,
        populations=args.populations,
        exp_name=args.exp_name,
        config=args.config,
        debug=args.debug,
        init_from=args.init_from,
        no_track=args.no_track,
        callback=args.callback,
        allow_import=args.allow_import,
        harmless_edit=args.harmless_edit,
    )


def _peek(prog: str, arguments: Sequence[str]) -> argparse.Namespace:
    """Parse only the flags that decide which other flags there are."""
    parser = Parser(prog, add_help=False)
    _add_origin_flags(parser)
    parser.add_argument("--train.data-dir", dest="data_dir")
    parser.add_argument("--learner")
    add_allow_import(parser)
    return parser.peek(arguments)


def _origin_of(args: argparse.Namespace) -> RunOrigin:
    options = TrainingOptions(
        agent=args.agent, populations=args.populations, exp_name=args.exp_name, config=args.config, debug=args.debug
    )
    return find_origin(options, args.data_dir)


def _own_learner_section(origin: RunOrigin, args: argparse.Namespace) -> type[Section] | None:
    """Return the settings that the run's learner declares, if it is the user's own and they named or allowed it."""
    name = args.learner
    if name is None:
        file = origin.stored if origin.stored and not args.config else origin.file
        name = str(written_values(origin.agent, file, {}, args.debug).get("run.learner"))
        if name.rpartition(":")[0] not in args.allow_import:
            return None
    return import_learner(name).settings if is_custom_learner(name) else None


def _add_unchecked_learner_flags(parser: Parser, arguments: Sequence[str]) -> None:
    """Accept whichever --learner.KEY flags were given. The request checks them, once it knows the learner.

    That is later for a study that varies the learner, and for a run whose learner the user has yet to allow.
    """
    matches = map(_OWN_LEARNER_FLAG.match, arguments)
    for word in sorted({match[1].replace("_", "-") for match in matches if match}):
        key = word.removeprefix("no-").replace("-", "_")
        parser.add_argument(
            f"--{OWN_LEARNER_SECTION}.{word}",
            nargs="?",
            const=not word.startswith("no-"),
            dest=f"{OWN_LEARNER_SECTION}.{key}",
            default=argparse.SUPPRESS,
            help=argparse.SUPPRESS,
        )


def _add_origin_flags(parser: Parser) -> None:
    """Add the flags that decide which agent trains, and which config file is read."""
    parser.add_argument("-a", "--agent", help=f"a name under agent_zoo/, a folder or an import path [{DEFAULT_AGENT}]")
    parser.add_argument(
        "--populations",
        type=lambda text: [word.strip() for word in text.split(",")],
        default=(),
        metavar="A,B,...",
        help="train these agents in the same worlds, each with its own weights, as in adept,adept,swift",
    )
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
