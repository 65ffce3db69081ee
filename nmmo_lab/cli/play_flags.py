"""The flags of every command that plays a folder of policies."""

from pathlib import Path
from typing import get_args

from agent_zoo.settings import YardstickName
from evaluation.settings import evaluation_env
from nmmo_lab.cli.arguments import Parser, add_allow_import, count_argument
from nmmo_lab.config.flags import add_flag
from nmmo_lab.config.games import NOT_FOR_PLAY
from nmmo_sim.settings import Engine, EnvSettings
from reinforcement_learning.settings import Device


def add_play_flags(parser: Parser) -> None:
    add = parser.add_argument
    add("-s", "--seed", type=count_argument(0, 10**17), default=1, help="the first seed; later ones count on [1]")
    add(
        "--yardstick",
        action="append",
        default=[],
        choices=get_args(YardstickName),
        metavar="NAME",
        help=f"also seat this fixed player: {', '.join(get_args(YardstickName))}",
    )
    add("-a", "--agent", action="append", default=[], help="the folder or import path of an agent of your own")
    add_allow_import(parser)
    add("--config", type=Path, metavar="FILE", help="take the game, engine, vectorization and device from this file")
    add("--engine", choices=get_args(Engine), dest="run.engine", help="[native]")
    add("--train.device", choices=get_args(Device), dest="train.device", help="[auto]")
    group = parser.add_argument_group("env", "Another game than the standard one.")
    standard = evaluation_env("pvp").model_dump(exclude=set(NOT_FOR_PLAY)) | {"num_maps": "4 for pve, or else 256"}
    for key, default in standard.items():
        add_flag(group, "env", key, EnvSettings.model_fields[key], default)
