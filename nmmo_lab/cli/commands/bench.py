"""Measure living-agent steps a second, beside a baseline taken in the same run."""

import json
from collections.abc import Sequence

from nmmo_lab.cli.arguments import Parser, count_argument
from nmmo_lab.config.flags import add_game_flags, given_settings
from nmmo_lab.config.request import read_request
from nmmo_lab.config.validation import validate
from nmmo_sim.settings import EnvSettings


def run(parser: Parser, arguments: Sequence[str]) -> None:
    parser.add_argument("what", choices=["engine", "train"], help="`bench train` also takes the flags of `train`")
    parser.add_argument("--json", action="store_true", help="print one JSON object")
    if arguments[:1] == ["train"]:
        parser.add_argument("--updates", type=count_argument(), default=2, help="updates to time [2]")
        parser.add_argument("--warm-up", type=count_argument(0), default=0, help="updates to run first, untimed [0]")
        request = read_request(parser, arguments)
        options = request.options

        from nmmo_lab.benchmarks.training import bench_training

        figures = bench_training(request, options.updates, options.warm_up)
    else:
        drivers = ["random", "adventurer", "tactician"]
        parser.add_argument("--driver", choices=drivers, default="random", help="who acts [random]")
        add_game_flags(parser)
        parser.add_argument(
            "--steps", type=count_argument(most=10**6), default=20_000, help="agent steps to record [20000]"
        )
        options = parser.read(arguments)
        env = validate(EnvSettings, "env", given_settings(options).get("env", {}))

        from nmmo_lab.benchmarks.engine import bench_engine

        figures = bench_engine(options.driver, options.steps, env)
    if options.json:
        print(json.dumps(figures))
    else:
        for name, value in figures.items():
            print(f"{name:<28}{f'{value:,.1f}' if isinstance(value, float) else value}")
