"""The flags that `evaluate`, `watch` and `condition` share, since each plays a folder of policies."""

import argparse
from pathlib import Path
from typing import get_args

from agent_zoo.core.players.naming import YARDSTICKS
from evaluation.settings import evaluation_env
from nmmo_lab.cli.arguments import Parser, add_allow_import, count_argument
from nmmo_lab.cli.setting_flags import add_flag, given_settings
from nmmo_lab.config.play import MAX_SEED, NOT_FOR_PLAY, PlayRequest, play_env, play_settings
from nmmo_sim.settings import Engine, EnvSettings
from reinforcement_learning.settings import Device


def add_yardstick_flag(parser: Parser, condition: str = "") -> None:
    """Add --yardstick. Its help begins with `condition`."""
    parser.add_argument(
        "--yardstick",
        action="append",
        default=[],
        metavar="NAME",
        help=f"{condition}also seat this fixed player: {', '.join(YARDSTICKS)}, or your own as FILE.py:NAME",
    )


def add_play_flags(parser: Parser) -> None:
    """Add the flags that say who else plays, which game is played, and where it runs."""
    parser.add_argument(
        "-s",
        "--seed",
        type=count_argument(0, MAX_SEED),
        default=1,
        help="the first seed; each later one is 1 higher [1]",
    )
    add_yardstick_flag(parser)
    parser.add_argument(
        "-a", "--agent", action="append", default=[], help="the folder or import path of an agent of your own"
    )
    add_allow_import(parser)
    parser.add_argument(
        "--config", type=Path, metavar="FILE", help="take the game, engine, vectorization and device from this file"
    )
    parser.add_argument(
        "--engine", choices=get_args(Engine), dest="run.engine", help="the engine that plays the game [native]"
    )
    parser.add_argument(
        "--train.device", choices=get_args(Device), dest="train.device", help="where the networks run [auto]"
    )

    group = parser.add_argument_group("env", "Another game than the standard one.")
    defaults = evaluation_env("pvp").model_dump(exclude=set(NOT_FOR_PLAY))
    defaults["num_maps"] = "4 for pve, or else 256"
    for key, default in defaults.items():
        add_flag(group, "env", key, EnvSettings.model_fields[key], shown_default=default)


def play_request(args: argparse.Namespace) -> PlayRequest:
    """Return the request of `watch` or `condition`, whose policies share the seats as they do in PvP."""
    flags = given_settings(args)
    return PlayRequest(
        folder=args.policy_dir,
        settings=play_settings(args.config, flags, args.agent),
        env=play_env(args.config, flags, "pvp", args.policy_dir, args.allow_import),
        seed=args.seed,
        curriculum=args.curriculum,
        yardsticks=args.yardstick,
        agent_sources=args.agent,
        allow_import=args.allow_import,
    )
