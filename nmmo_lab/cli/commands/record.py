"""Play a policy or a yardstick on the training maps, and write all its steps to a file for offline learning."""

from collections.abc import Sequence
from pathlib import Path
from typing import get_args

from agent_zoo.core.players.naming import YARDSTICKS
from nmmo_lab.cli.arguments import Parser, add_allow_import, count_argument
from nmmo_lab.cli.setting_flags import add_flag, given_env
from nmmo_lab.config.play import MAX_SEED, NOT_FOR_PLAY
from nmmo_sim.settings import Engine, EnvSettings


def _add_flags(parser: Parser) -> None:
    parser.add_argument(
        "policy",
        metavar="POLICY",
        help=f"a policy file, builtin:adept, builtin:generalist, "
        f"one of {', '.join(YARDSTICKS)}, or your own player as FILE.py:NAME",
    )
    parser.add_argument(
        "-o", "--output", type=Path, metavar="FILE", help="a new .npz file [the policy's name and the seed]"
    )
    parser.add_argument(
        "-n", "--num-episode", type=count_argument(1, 100_000), default=4, metavar="N", help="episodes to play [4]"
    )
    parser.add_argument(
        "-c", "--curriculum", default="training", metavar="TASKS", help="a task set or task file [training]"
    )
    parser.add_argument(
        "-s", "--seed", type=count_argument(0, MAX_SEED), default=1, help="seeds the episodes and the player [1]"
    )
    parser.add_argument(
        "-a", "--agent", action="append", default=[], help="the folder or import path of an agent of your own"
    )
    parser.add_argument(
        "--engine", choices=get_args(Engine), default="native", help="the engine that plays the game [native]"
    )
    add_allow_import(parser)
    group = parser.add_argument_group("env", "The game. Its defaults are those of training.")
    for key, field in EnvSettings.model_fields.items():
        if key not in NOT_FOR_PLAY:
            add_flag(group, "env", key, field, shown_default=field.default)


def run(parser: Parser, arguments: Sequence[str]) -> int:
    _add_flags(parser)
    args = parser.read(arguments)
    env = given_env(args)

    from nmmo_lab.workflows.recording import RecordingOptions, record

    options = RecordingOptions(
        policy=args.policy,
        output=args.output,
        num_episodes=args.num_episode,
        curriculum=args.curriculum,
        seed=args.seed,
        engine=args.engine,
        agent_sources=args.agent,
        allow_import=args.allow_import,
    )
    return record(options, env)
