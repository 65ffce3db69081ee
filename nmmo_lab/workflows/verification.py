"""The work of `nmmo-lab verify`: playing scenarios on two engines in workers, and printing how they compare."""

import functools
import math
import multiprocessing
import signal
from collections.abc import Iterator, Sequence
from concurrent.futures.process import BrokenProcessPool, ProcessPoolExecutor
from contextlib import contextmanager
from typing import TYPE_CHECKING

from nmmo_common.errors import UserError
from nmmo_sim.games import DEFAULT_GAME
from nmmo_sim.native.kernels import load_kernels
from nmmo_sim.parity.scenarios import Scenario
from nmmo_sim.vector.process_workers import children_allowed, exit_with_parent

if TYPE_CHECKING:
    from nmmo_sim.parity.side_by_side import Coverage

_GPU_WORLDS = 32


def verify_against_nmmo(scenarios: Sequence[Scenario], num_workers: int) -> bool:
    """Play each scenario on the native engine and on nmmo, and return whether they agree. It stops at a difference."""
    from nmmo_sim.parity.side_by_side import Coverage, play_side_by_side

    total = Coverage()
    # An nmmo.Env does not give all its memory back, so each scenario gets a new process.
    with _worker_pool(num_workers, scenarios_per_process=1) as pool:
        outcomes = pool.map(play_side_by_side, scenarios)
        for scenario, (coverage, difference) in zip(scenarios, outcomes, strict=True):
            if difference:
                print(f"{scenario}: DIFFERENT at {difference}", flush=True)
                return False
            print(f"{scenario}: equal over {coverage.agent_steps:,} steps, to tick {coverage.last_tick}", flush=True)
            total.add(coverage)

    print(f"No difference in {total.agent_steps:,} agent steps and {_count_seeds(scenarios)}.")
    _print_coverage(total)
    if all(scenario.world_config.env.game == DEFAULT_GAME for scenario in scenarios):
        print("Event kinds and predicates not reached:", ", ".join(total.missed) or "none")
    return True


def _print_coverage(total: "Coverage") -> None:
    """Print what happened in the scenarios, which shows how much of the game their agreement covers."""
    sightings = total.aggressive_npcs_fighting
    print(f"Highest level: {total.top_level}. Sightings of fighting aggressive NPCs: {sightings:,}.")
    print("Events:", ", ".join(f"{name} {count:,}" for name, count in sorted(total.events.items())))
    print("Deaths:", ", ".join(f"{name} {count:,}" for name, count in sorted(total.causes.items())) or "none")
    print("Endings:", ", ".join(f"{name} ({count})" for name, count in sorted(total.endings.items())))

    levels_by_game: dict[str, list[str]] = {}
    for game, level in sorted(total.levels):
        if level:  # A game without levels reports 0.
            levels_by_game.setdefault(game, []).append(str(level))
    for game, levels in levels_by_game.items():
        print(f"Levels of {game}:", ", ".join(levels))


def verify_gpu_against_cpu(scenarios: Sequence[Scenario], num_workers: int, agent_steps: int) -> bool:
    """Play each scenario on the GPU and on the CPU, for `agent_steps` in all, and return whether they agree."""
    import torch

    from nmmo_sim.parity.processors import compare_cpu_and_gpu
    from reinforcement_learning.hardware.placement import why_no_gpu_kernels

    device = torch.device("cuda")
    obstacle = why_no_gpu_kernels(device) if torch.cuda.is_available() else "torch finds no CUDA GPU"
    if obstacle:
        raise UserError(f"--vectorization cuda cannot be verified: {obstacle}.")

    steps_per_scenario = math.ceil(agent_steps / len(scenarios))
    compare = functools.partial(compare_cpu_and_gpu, count=_GPU_WORLDS, agent_steps=steps_per_scenario, device=device)
    total_steps = 0
    total_resets = 0
    with _worker_pool(num_workers, scenarios_per_process=None) as pool:
        for scenario, result in zip(scenarios, pool.map(compare, scenarios), strict=True):
            if result.difference:
                print(f"{scenario}: DIFFERENT at {result.difference}", flush=True)
                return False
            print(f"{scenario}: equal over {result.agent_steps:,} steps and {result.resets} resets", flush=True)
            total_steps += result.agent_steps
            total_resets += result.resets
    print(f"No difference in {total_steps:,} agent steps, {total_resets:,} resets and {_count_seeds(scenarios)}.")
    return True


def _count_seeds(scenarios: Sequence[Scenario]) -> str:
    count = len({scenario.starts[0].seed for scenario in scenarios})
    return "1 seed" if count == 1 else f"{count} seeds"


def _set_up_worker() -> None:
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # With the default action, Ctrl-C ends it without a traceback.
    exit_with_parent()


@contextmanager
def _worker_pool(num_workers: int, scenarios_per_process: int | None) -> Iterator[ProcessPoolExecutor]:
    load_kernels()  # Compile once here, instead of in every worker.
    pool = ProcessPoolExecutor(
        num_workers,
        mp_context=multiprocessing.get_context("spawn"),
        initializer=_set_up_worker,
        max_tasks_per_child=scenarios_per_process,
    )
    with children_allowed():  # The pool's own thread may replace a worker until it has been shut down.
        try:
            yield pool
        except BrokenProcessPool:
            raise UserError("A worker died. It may have run out of memory: try fewer --workers.") from None
        finally:
            pool.shutdown(cancel_futures=True)
