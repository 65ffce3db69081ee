"""Play the native engine beside nmmo, or on a GPU beside the CPU, and name the first tick and field that differ."""

import argparse
import functools
import multiprocessing
import signal
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures.process import BrokenProcessPool, ProcessPoolExecutor
from contextlib import contextmanager
from itertools import groupby
from typing import Any

from nmmo_common.errors import UserError
from nmmo_lab.cli.arguments import Parser, count_argument
from nmmo_lab.config.flags import add_game_flags, given_settings
from nmmo_lab.config.validation import validate
from nmmo_sim.games import DEFAULT_GAME
from nmmo_sim.settings import EnvSettings

_GAME_STEPS, _GPU_STEPS, _GPU_WORLDS = 300_000, 100_000_000, 32


def run(parser: Parser, arguments: Sequence[str]) -> int:
    add = parser.add_argument
    add(
        "--seeds",
        type=count_argument(most=10_000),
        help="scenarios to play; six take some minutes [30, or 1 with --game]",
    )
    add("--first-seed", type=count_argument(0), default=1, help="the seed also chooses driver and settings [1]")
    add("--workers", type=count_argument(), help="processes [one a core]")
    add("--vectorization", choices=["cuda"], help="compare worlds on the GPU with worlds on the CPU, not with nmmo")
    add(
        "--steps",
        type=count_argument(most=10**12),
        help=f"agent steps in all [{_GAME_STEPS} with --game, {_GPU_STEPS} with cuda]",
    )
    add("--random-rules", action="store_true", help="draw each scenario's game and rules at random")
    add_game_flags(parser)
    options = parser.read(arguments)
    scenarios = _scenarios(options, dict(given_settings(options).get("env", {})))

    from nmmo_common.compute.cores import usable_cores

    workers = min(options.workers or usable_cores(), len(scenarios))
    if options.vectorization:
        return _against_cpu(scenarios, workers, options.steps or _GPU_STEPS)
    return _against_nmmo(scenarios, workers)


def _scenarios(options: argparse.Namespace, game: dict[str, Any]) -> list[Any]:
    if options.steps and not (options.vectorization or game):
        raise UserError("--steps is for --game, or for --vectorization cuda. Add one, or leave it out.")
    if options.random_rules and game:
        raise UserError("--random-rules draws the game and its rules. Leave out either it or the game's flags.")
    validate(EnvSettings, "env", game)

    from nmmo_sim.parity.random_rules import random_scenario
    from nmmo_sim.parity.scenarios import game_scenarios, scenario_for_seed
    from nmmo_sim.vector.engines import require_playable

    seeds = range(options.first_seed, options.first_seed + (options.seeds or (1 if game else 30)))
    if not game:
        return list(map(random_scenario if options.random_rules else scenario_for_seed, seeds))
    steps = -(-(options.steps or _GAME_STEPS) // len(seeds))
    scenarios = [each for seed in seeds for each in game_scenarios(seed, steps, **game)]
    require_playable(scenarios[0].rules, "native")
    return scenarios


@contextmanager
def _mapping(workers: int, scenarios_each: int | None) -> Iterator[Callable[..., Iterator[Any]]]:
    from nmmo_sim.native.kernels import load_kernels

    load_kernels()
    # Ctrl-C ends a worker quietly.
    pool = ProcessPoolExecutor(
        workers,
        multiprocessing.get_context("spawn"),
        signal.signal,
        (signal.SIGINT, signal.SIG_DFL),
        max_tasks_per_child=scenarios_each,
    )
    try:
        yield pool.map
    except BrokenProcessPool:
        raise UserError("A worker died. It may have run out of memory: try fewer --workers.") from None
    finally:
        pool.shutdown(cancel_futures=True)


def _against_cpu(scenarios: Sequence[Any], workers: int, agent_steps: int) -> int:
    import torch

    from nmmo_sim.parity.processors import compare_cpu_and_gpu
    from reinforcement_learning.hardware.placement import why_no_gpu_kernels

    device = torch.device("cuda")
    if fault := why_no_gpu_kernels(device) if torch.cuda.is_available() else "torch finds no CUDA GPU":
        raise UserError(f"--vectorization cuda cannot be verified: {fault}.")
    play = functools.partial(
        compare_cpu_and_gpu, count=_GPU_WORLDS, agent_steps=-(-agent_steps // len(scenarios)), device=device
    )
    steps = resets = 0
    with _mapping(workers, None) as mapped:
        for scenario, result in zip(scenarios, mapped(play, scenarios), strict=True):
            if result.difference:
                print(f"{scenario}: DIFFERENT at {result.difference}", flush=True)
                return 1
            print(f"{scenario}: equal over {result.agent_steps:,} steps and {result.resets} resets", flush=True)
            steps, resets = steps + result.agent_steps, resets + result.resets
    print(f"No difference in {steps:,} agent steps, {resets:,} resets and {len(scenarios)} seeds.")
    return 0


def _against_nmmo(scenarios: Sequence[Any], workers: int) -> int:
    from nmmo_sim.parity.side_by_side import Coverage, play_side_by_side

    total = Coverage()
    with _mapping(workers, 1) as mapped:  # an nmmo.Env does not give all its memory back
        for scenario, (coverage, difference) in zip(scenarios, mapped(play_side_by_side, scenarios), strict=True):
            if difference:
                print(f"{scenario}: DIFFERENT at {difference}", flush=True)
                return 1
            print(f"{scenario}: equal over {coverage.agent_steps:,} steps, to tick {coverage.last_tick}", flush=True)
            total.add(coverage)
    print(f"No difference in {total.agent_steps:,} agent steps and {len(scenarios)} seeds.")
    print(
        f"Highest level: {total.top_level}. Sightings of fighting aggressive NPCs: {total.aggressive_npcs_fighting:,}."
    )
    print("Events:", ", ".join(f"{name} {number:,}" for name, number in sorted(total.events.items())))
    print("Deaths:", ", ".join(f"{name} {number:,}" for name, number in sorted(total.causes.items())) or "none")
    print("Endings:", ", ".join(f"{name} ({number})" for name, number in sorted(total.endings.items())))
    for game, played in groupby(sorted(pair for pair in total.levels if pair[1]), lambda pair: pair[0]):
        print(f"Levels of {game}:", ", ".join(str(level) for _, level in played))
    if all(scenario.rules.env.game == DEFAULT_GAME for scenario in scenarios):
        print("Event kinds and predicates not reached:", ", ".join(total.missed) or "none")
    return 0
