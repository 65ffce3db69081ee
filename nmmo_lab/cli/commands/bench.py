"""Measure living-agent steps a second, beside a baseline taken in the same run."""

import json
from collections.abc import Sequence
from typing import Any

from nmmo_lab.cli.arguments import Parser, count_argument
from nmmo_lab.cli.setting_flags import add_game_flags, given_env, given_settings
from nmmo_lab.cli.training_flags import parse_training_flags, training_options
from nmmo_lab.config.request import training_request

_DRIVERS = ("random", "adventurer", "tactician")


def run(parser: Parser, arguments: Sequence[str]) -> None:
    parser.add_argument("what", choices=["engine", "train"], help="`bench train` also takes the flags of `train`")
    parser.add_argument("--json", action="store_true", help="print one JSON object")
    if arguments[:1] == ["train"]:
        _bench_training(parser, arguments)
    else:
        _bench_engine(parser, arguments)


def _bench_training(parser: Parser, arguments: Sequence[str]) -> None:
    parser.add_argument("--updates", type=count_argument(), default=2, help="updates to time [2]")
    parser.add_argument("--warm-up", type=count_argument(0), default=0, help="updates to run first, untimed [0]")
    # A benchmark keeps no run, so it lacks these flags, which `training_options` reads.
    parser.set_defaults(init_from=None, no_track=True, callback=[], harmless_edit=None)
    args = parse_training_flags(parser, arguments)
    request = training_request(training_options(args), given_settings(args))

    from nmmo_lab.benchmarks.training import bench_training

    _print_figures(bench_training(request, args.updates, args.warm_up), as_json=args.json)


def _bench_engine(parser: Parser, arguments: Sequence[str]) -> None:
    parser.add_argument("--driver", choices=_DRIVERS, default="random", help="the scripted player that acts [random]")
    add_game_flags(parser)
    parser.add_argument(
        "--steps", type=count_argument(maximum=10**6), default=20_000, help="agent steps to record [20000]"
    )
    args = parser.read(arguments)
    env = given_env(args)

    from nmmo_lab.benchmarks.engine import bench_engine

    _print_figures(bench_engine(args.driver, args.steps, env), as_json=args.json)


def _print_figures(figures: dict[str, Any], as_json: bool) -> None:
    if as_json:
        print(json.dumps(figures))
        return
    for name, value in figures.items():
        text = f"{value:,.1f}" if isinstance(value, float) else value
        print(f"{name:<28}{text}")
