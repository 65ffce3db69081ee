"""Train every combination of some settings with several seeds. The same command continues an interrupted study."""

import functools
from collections.abc import Sequence

from nmmo_common.errors import UserError
from nmmo_lab.cli.arguments import Parser, count_argument, flag_words
from nmmo_lab.cli.commands.train import add_training_flags
from nmmo_lab.config.request import read_request
from nmmo_lab.experiments.studies.orders import RunSpec


def _grid(given: Sequence[str]) -> dict[str, list[str]]:
    grid: dict[str, list[str]] = {}
    for text in given:
        name, _, listed = (part.strip() for part in text.partition("="))
        if not all(values := [value.strip() for value in listed.split(",")]):
            raise UserError(f"--vary {text} should be a setting and its values, as in train.gamma=0.99,0.997.")
        if grid.setdefault(name.replace("-", "_"), values) is not values:
            raise UserError(f"--vary has {name} twice. List all of its values once.")
    return grid


def read_order(arguments: Sequence[str], varied_agent: str | None) -> RunSpec:
    """From flags of `nmmo-lab train`, which are read as those of the varied agent if there is one."""
    add_training_flags(parser := Parser("nmmo-lab train"))
    # The user's own -a comes later and wins, so a clash shows.
    request = read_request(parser, [*(flag_words("--agent", varied_agent) if varied_agent else ()), *arguments])
    order = RunSpec(request.options, request.flags)
    return order if request.options.agent == varied_agent else order.with_agent(varied_agent)


def run(parser: Parser, arguments: Sequence[str]) -> int:
    parser.usage = "%(prog)s NAME [--vary SECTION.KEY=A,B ...] [--seeds N] [-j N] [flags of `train` ...]"
    parser.epilog = "The flags of `nmmo-lab train`, such as -a and --train.total-timesteps, hold for all the runs."
    add = parser.add_argument
    add("name", metavar="NAME", help="the study's folder, in train.data_dir")
    add("--vary", action="append", default=[], metavar="SECTION.KEY=A,B", help="a setting, or `agent`, and its values")
    add(
        "--seeds",
        type=count_argument(),
        default=3,
        metavar="N",
        help="seeds for each combination, from train.seed on [3]",
    )
    add(
        "-j",
        "--jobs",
        type=count_argument(),
        metavar="N",
        help="runs at once [one a GPU, or else one a core, as memory allows]",
    )
    if arguments and arguments[0].startswith("-") and not {"-h", "--help"} & set(arguments):
        raise UserError("The study's name comes first, as in `nmmo-lab study NAME --seeds 3`.")
    options, for_training = parser.parse_known_args(arguments)

    from nmmo_lab.experiments.studies.plan import plan_study

    plan = plan_study(options.name, _grid(options.vary), options.seeds, functools.partial(read_order, for_training))

    from nmmo_lab.experiments.studies.running import run_study

    return run_study(plan, options.jobs)
