"""Play a policy or a yardstick on the training maps, and write all its steps to a file for offline learning."""

from collections.abc import Sequence
from pathlib import Path
from typing import get_args

from agent_zoo.settings import YardstickName
from nmmo_lab.cli.arguments import Parser, add_allow_import, count_argument
from nmmo_lab.config.flags import add_flag, given_settings
from nmmo_lab.config.games import NOT_FOR_PLAY
from nmmo_lab.config.validation import validate
from nmmo_sim.settings import Engine, EnvSettings


def run(parser: Parser, arguments: Sequence[str]) -> int:
    add = parser.add_argument
    add("policy", metavar="POLICY", help=f"a policy file, or one of {', '.join(get_args(YardstickName))}")
    add("-o", "--output", type=Path, metavar="FILE", help="a new .npz file [the policy's name and the seed]")
    add("-n", "--num-episode", type=count_argument(1, 100_000), default=4, metavar="N", help="episodes to play [4]")
    add("-c", "--curriculum", default="training", metavar="TASKS", help="a task set or task file [training]")
    add("-s", "--seed", type=count_argument(0, 10**17), default=1, help="seeds the episodes and the player [1]")
    add("-a", "--agent", action="append", default=[], help="the folder or import path of an agent of your own")
    add("--engine", choices=get_args(Engine), default="native", help="[native]")
    add_allow_import(parser)
    group = parser.add_argument_group("env", "The game. Its defaults are those of training.")
    for key, field in EnvSettings.model_fields.items():
        if key not in NOT_FOR_PLAY:
            add_flag(group, "env", key, field, field.default)
    options = parser.read(arguments)
    env = validate(EnvSettings, "env", given_settings(options).get("env", {}))

    from nmmo_lab.workflows.recording import record

    return record(options, env)
