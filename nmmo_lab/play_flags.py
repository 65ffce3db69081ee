"""The flags of every command that plays a folder of policies."""

from pathlib import Path
from typing import get_args

from agent_zoo.settings import YardstickName
from nmmo_lab.arguments import Parser, add_allow_import, count
from nmmo_sim.settings import Engine
from reinforcement_learning.settings import Device


def add_play_flags(parser: Parser) -> None:
    add = parser.add_argument
    add("-s", "--seed", type=count(0, 10**17), default=1, help="the first seed; later ones count on [1]")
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
    add("--config", type=Path, metavar="FILE", help="take the engine, the vectorization and the device from this file")
    add("--engine", choices=get_args(Engine), dest="run.engine", help="[native]")
    add("--train.device", choices=get_args(Device), dest="train.device", help="[auto]")
