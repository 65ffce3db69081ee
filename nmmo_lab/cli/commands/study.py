"""Train every combination of some settings with several seeds. The same command continues an interrupted study."""

import functools
from collections.abc import Sequence

from nmmo_common.errors import UserError
from nmmo_lab.cli.arguments import HELP_FLAGS, Parser, count_argument
from nmmo_lab.cli.training_flags import request_from_flags
from nmmo_lab.experiments.studies.run_spec import RunSpec
from nmmo_lab.hints import flag_words


def _add_flags(parser: Parser) -> None:
    parser.usage = "%(prog)s NAME [--vary SECTION.KEY=A,B ...] [--seeds N] [-j N] [flags of `train` ...]"
    parser.epilog = "The flags of `nmmo-lab train`, such as -a and --train.total-timesteps, hold for all the runs."
    parser.add_argument("name", metavar="NAME", help="the study's folder, in train.data_dir")
    parser.add_argument(
        "--vary", action="append", default=[], metavar="SECTION.KEY=A,B", help="a setting, or `agent`, and its values"
    )
    parser.add_argument(
        "--seeds",
        type=count_argument(),
        default=3,
        metavar="N",
        help="seeds for each combination, from train.seed on [3]",
    )
    parser.add_argument(
        "-j",
        "--jobs",
        type=count_argument(),
        metavar="N",
        help="runs to train at once [one for each GPU, or else for each core, as memory allows]",
    )


def run(parser: Parser, arguments: Sequence[str]) -> int:
    _add_flags(parser)
    asks_for_help = any(flag in arguments for flag in HELP_FLAGS)
    if arguments and arguments[0].startswith("-") and not asks_for_help:
        raise UserError("The study's name comes first, as in `nmmo-lab study NAME --seeds 3`.")
    args, training_flags = parser.parse_known_args(arguments)

    from nmmo_lab.experiments.studies.plan import plan_study

    plan = plan_study(args.name, _read_grid(args.vary), args.seeds, functools.partial(read_run_spec, training_flags))

    from nmmo_lab.experiments.studies.running import run_study

    return run_study(plan, args.jobs)


def read_run_spec(training_flags: Sequence[str], varied_agent: str | None) -> RunSpec:
    """Return what some flags of `nmmo-lab train` ask for. They are read as the varied agent's, if there is one."""
    agent_flag = flag_words("--agent", varied_agent) if varied_agent else []
    request = request_from_flags([*agent_flag, *training_flags])
    spec = RunSpec(request.options, request.flags)
    if request.options.agent == varied_agent:
        return spec
    # The user's own -a came later and won. `with_agent` refuses that if the agent is varied too.
    return spec.with_agent(varied_agent)


def _read_grid(vary_flags: Sequence[str]) -> dict[str, list[str]]:
    """Return the values of each --vary SECTION.KEY=A,B, by the setting's name."""
    grid: dict[str, list[str]] = {}
    for text in vary_flags:
        name, _, listed = text.partition("=")
        name = name.strip()
        values = [value.strip() for value in listed.split(",")]
        if not all(values):
            raise UserError(f"--vary {text} should be a setting and its values, as in train.gamma=0.99,0.997.")
        key = name.replace("-", "_")
        if key in grid:
            raise UserError(f"--vary has {name} twice. List all of its values once.")
        grid[key] = values
    return grid
