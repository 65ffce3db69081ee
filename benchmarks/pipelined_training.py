"""Measure the other way to use two cores: collecting the next rollout on one while learning from the last on the other.

    python benchmarks/pipelined_training.py UPDATES [FLAGS OF train.py ...]

One process only collects, and the other only learns, again and again from its first rollout. Nothing passes between
them, so the slower one's speed is the most that such a design could reach. Local ranks are timed after it.
"""

import multiprocessing
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from threading import Barrier

from nmmo_lab.benchmarks.training import bench_training
from nmmo_lab.cli.training_flags import request_from_flags
from nmmo_lab.workflows.training import make_trainer
from reinforcement_learning.hardware.devices import using_cores

WARM_UP = 3


def speed_of_stage(stage: str, flags: list[str], updates: int, both_ready: Barrier) -> float:
    """Return the steps a second of "collecting" or of "learning", on one core."""
    settings = request_from_flags(flags).settings
    with using_cores(1, 1), make_trainer(settings) as trainer:
        for _ in range(WARM_UP):
            trainer.update()
        trajectories = trainer.collector.collect()
        both_ready.wait()

        steps = 0
        began = time.perf_counter()
        for _ in range(updates):
            if stage == "collecting":
                trajectories = trainer.collector.collect()
            else:
                trainer.learner.update(trajectories, settings.train.learning_rate, lambda done: None)
            steps += len(trajectories)
        return steps / (time.perf_counter() - began)


def main() -> None:
    updates = int(sys.argv[1])
    flags = sys.argv[2:]
    context = multiprocessing.get_context("spawn")
    with context.Manager() as manager, ProcessPoolExecutor(2, mp_context=context) as pool:
        both_ready = manager.Barrier(2)
        stages = ("collecting", "learning")
        futures = [pool.submit(speed_of_stage, stage, flags, updates, both_ready) for stage in stages]
        for stage, future in zip(stages, futures, strict=True):
            print(f"{stage} alone: {future.result():,.0f} steps a second")

    figures = bench_training(request_from_flags([*flags, "--train.processes", "2"]), updates, WARM_UP)
    print(f"two local ranks: {figures['steps_per_second']:,.0f} steps a second")


if __name__ == "__main__":
    main()
