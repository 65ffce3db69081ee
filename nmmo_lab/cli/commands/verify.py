"""Play the native engine beside nmmo, or on a GPU beside the CPU, and name the first tick and field that differ."""

import argparse
import math
from collections.abc import Sequence
from typing import TYPE_CHECKING

from nmmo_common.errors import UserError
from nmmo_lab.cli.arguments import Parser, count_argument
from nmmo_lab.cli.setting_flags import add_game_flags, given_env, given_settings

if TYPE_CHECKING:
    from nmmo_sim.parity.scenarios import Scenario

_DEFAULT_SEEDS = 30
_DEFAULT_GAME_STEPS = 300_000
_DEFAULT_GPU_STEPS = 100_000_000


def _add_flags(parser: Parser) -> None:
    parser.add_argument(
        "--seeds",
        type=count_argument(maximum=10_000),
        help=f"scenarios to play; six take some minutes [{_DEFAULT_SEEDS}, or 1 with --game]",
    )
    parser.add_argument(
        "--first-seed",
        type=count_argument(0),
        default=1,
        help="the first scenario's seed, which also chooses its scripted player and settings [1]",
    )
    parser.add_argument("--workers", type=count_argument(), help="processes to play in [one for each core]")
    parser.add_argument(
        "--vectorization", choices=["cuda"], help="compare worlds on the GPU with worlds on the CPU, not with nmmo"
    )
    parser.add_argument(
        "--steps",
        type=count_argument(maximum=10**12),
        help=f"agent steps in all [{_DEFAULT_GAME_STEPS} with --game, {_DEFAULT_GPU_STEPS} with cuda]",
    )
    parser.add_argument("--random-rules", action="store_true", help="draw each scenario's game and rules at random")
    add_game_flags(parser)


def run(parser: Parser, arguments: Sequence[str]) -> int:
    _add_flags(parser)
    args = parser.read(arguments)
    scenarios = _choose_scenarios(args)

    from nmmo_common.compute.cores import usable_cores
    from nmmo_lab.workflows.verification import verify_against_nmmo, verify_gpu_against_cpu

    num_workers = min(args.workers or usable_cores(), len(scenarios))
    if args.vectorization:
        is_equal = verify_gpu_against_cpu(scenarios, num_workers, agent_steps=args.steps or _DEFAULT_GPU_STEPS)
    else:
        is_equal = verify_against_nmmo(scenarios, num_workers)
    return 0 if is_equal else 1


def _choose_scenarios(args: argparse.Namespace) -> list["Scenario"]:
    """Return scenarios of the game that the flags name, or else one for each seed."""
    game_flags = given_settings(args).get("env", {})
    if args.steps and not (args.vectorization or game_flags):
        raise UserError("--steps is for --game, or for --vectorization cuda. Add one, or leave it out.")
    if args.random_rules and game_flags:
        raise UserError("--random-rules draws the game and its rules. Leave out either it or the game's flags.")
    given_env(args)  # This refuses a bad game before the slow imports.

    from nmmo_sim.parity.random_rules import random_scenario
    from nmmo_sim.parity.scenarios import game_scenarios, scenario_for_seed
    from nmmo_sim.vector.engines import require_own_games_fit_nmmo, require_playable

    num_seeds = args.seeds or (1 if game_flags else _DEFAULT_SEEDS)
    seeds = range(args.first_seed, args.first_seed + num_seeds)
    if args.random_rules:
        return [random_scenario(seed) for seed in seeds]
    if not game_flags:
        return [scenario_for_seed(seed) for seed in seeds]

    steps_per_seed = math.ceil((args.steps or _DEFAULT_GAME_STEPS) / num_seeds)
    scenarios = [scenario for seed in seeds for scenario in game_scenarios(seed, steps_per_seed, **game_flags)]
    require_playable(scenarios[0].world_config, "native")
    if not args.vectorization:
        require_own_games_fit_nmmo(scenarios[0].world_config)
    return scenarios
