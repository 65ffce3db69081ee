"""Play the native engine and nmmo side by side, and name the first tick and field that differ."""

import signal
from collections.abc import Sequence
from concurrent.futures.process import BrokenProcessPool, ProcessPoolExecutor

from nmmo_common.errors import UserError
from nmmo_lab.arguments import Parser, count


def run(parser: Parser, arguments: Sequence[str]) -> int:
    parser.add_argument(
        "--seeds", type=count(most=10_000), default=30, help="scenarios to play; six take some minutes [30]"
    )
    parser.add_argument("--first-seed", type=count(0), default=1, help="the seed also chooses driver and settings [1]")
    parser.add_argument("--workers", type=count(), help="processes [one a core]")
    options = parser.read(arguments)

    from nmmo_sim.engines import usable_cores
    from nmmo_sim.native.kernels import load_kernels
    from nmmo_sim.parity.scenarios import scenario_for_seed
    from nmmo_sim.parity.side_by_side import Coverage, play_side_by_side

    load_kernels()
    scenarios = [scenario_for_seed(options.first_seed + i) for i in range(options.seeds)]
    total = Coverage()
    workers = min(options.workers or usable_cores(), len(scenarios))
    # A process for each scenario, since an nmmo.Env does not give all its memory back. Ctrl-C ends it quietly.
    pool = ProcessPoolExecutor(
        workers, initializer=signal.signal, initargs=(signal.SIGINT, signal.SIG_DFL), max_tasks_per_child=1
    )
    try:
        for scenario, (coverage, difference) in zip(scenarios, pool.map(play_side_by_side, scenarios), strict=True):
            if difference:
                print(f"{scenario}: DIFFERENT at {difference}", flush=True)
                return 1
            print(f"{scenario}: equal over {coverage.agent_steps:,} steps, to tick {coverage.last_tick}", flush=True)
            total.add(coverage)
    except BrokenProcessPool:
        raise UserError("A worker died. It may have run out of memory: try fewer --workers.") from None
    finally:
        pool.shutdown(cancel_futures=True)
    print(f"No difference in {total.agent_steps:,} agent steps and {len(scenarios)} seeds.")
    print(
        f"Highest level: {total.top_level}. Sightings of fighting aggressive NPCs: {total.aggressive_npcs_fighting:,}."
    )
    print("Events:", ", ".join(f"{name} {number:,}" for name, number in sorted(total.events.items())))
    print("Event kinds and predicates not reached:", ", ".join(total.missed) or "none")
    return 0
