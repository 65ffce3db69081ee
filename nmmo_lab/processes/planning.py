"""How many processes a run has."""

import logging
from typing import NamedTuple

import torch

from nmmo_common.compute.cores import usable_cores
from nmmo_common.errors import UserError
from nmmo_common.imports import any_in_memory
from nmmo_common.likeness import UNKNOWN, Facts
from nmmo_lab.config.request import TrainingRequest
from nmmo_lab.config.settings import Settings
from reinforcement_learning.algorithms.learners import import_learner, is_custom_learner
from reinforcement_learning.hardware.devices import choose_device
from reinforcement_learning.hardware.host_memory import BYTES_PER_PROCESS, free_memory
from reinforcement_learning.hardware.memory import TooLargeForMemory
from reinforcement_learning.hardware.ranks import Ranks

log = logging.getLogger(__name__)

# Starting a process takes a few seconds, which a run of fewer steps than this does not win back.
MIN_TOTAL_STEPS = 250_000
# With fewer steps of a minibatch than this, a process spends more time in Python than in arithmetic.
MIN_MINIBATCH_STEPS = 128


class ProcessPlan(NamedTuple):
    """How many processes there are, and what each may use."""

    processes: int
    cores: int  # for compiled kernels
    torch_threads: int


def plan_processes(request: TrainingRequest, facts: Facts, launched: Ranks, earlier_count: int | None) -> ProcessPlan:
    """Return the plan for a run.

    Args:
        request: Its `train.processes` may say how many to have.
        facts: Its facts, which tell whether all its code is in files.
        launched: The ranks that torchrun has started, or else the single process.
        earlier_count: The processes that the run has had, if it has begun. It needs as many to go on exactly.
    """
    all_settings = [member.settings for member in request.members.values()]
    num_cores = min(usable_cores(), torch.get_num_threads())  # So OMP_NUM_THREADS is obeyed too.
    num_fitting = 1 + free_memory() // BYTES_PER_PROCESS  # This process has its memory already.

    wanted = request.settings.train.processes or earlier_count
    count = wanted or min(num_cores, num_fitting, *map(_most_that_pay, all_settings))
    obstacles = [_obstacle_to(count, settings, facts, launched) for settings in all_settings]
    obstacle = next(filter(None, obstacles), None)
    if obstacle:
        report_obstacle(request, count, obstacle, is_wanted=bool(wanted))
        count = 1
    if count > num_fitting:
        raise TooLargeForMemory(
            f"{count} processes would run out of memory. --train.processes {num_fitting} would fit."
        )
    if count > usable_cores():
        log.warning("The run has %d processes and only %d cores. Lower --train.processes.", count, usable_cores())
    return ProcessPlan(count, cores=max(1, usable_cores() // count), torch_threads=max(1, num_cores // count))


def report_obstacle(request: TrainingRequest, count: int, obstacle: str, is_wanted: bool) -> None:
    """Say why a run cannot have `count` processes. Config files travel between machines, so only a flag insists."""
    if request.flags.get("train", {}).get("processes") is not None:
        raise UserError(f"--train.processes {count} cannot be had, since {obstacle}. Pass 1, or leave it out.")
    if is_wanted:
        log.warning("The run has one process in place of %d, since %s.", count, obstacle)


def _most_that_pay(settings: Settings) -> int:
    """Return the most processes that a run gets without asking."""
    train = settings.train
    # A user's learner may not sum its gradients over the ranks.
    if train.total_timesteps < MIN_TOTAL_STEPS or is_custom_learner(settings.run.learner):
        return 1
    minibatch_steps = train.batch_rows * train.bptt_horizon
    return max(1, min(train.num_envs, _parts_of_minibatch(settings), minibatch_steps // MIN_MINIBATCH_STEPS))


def _parts_of_minibatch(settings: Settings) -> int:
    """Return the most parts into which a minibatch can be divided. A learner of teams may keep each team together."""
    if not import_learner(settings.run.learner).needs_teams:
        return settings.train.batch_rows
    largest_team = max(len(team) for setup in settings.env.setups for team in setup.teams)
    return max(1, settings.train.batch_rows // largest_team)


def _obstacle_to(count: int, settings: Settings, facts: Facts, launched: Ranks) -> str | None:
    """Return why a run cannot have `count` processes, or None if it can."""
    run = settings.run
    if count == 1:
        return None
    if launched.count > 1:
        return "torchrun has started the run's processes"
    if choose_device(settings.train.device).type != "cpu":
        return "the network is on a GPU, which one process uses"
    if run.vectorization not in (None, "serial"):
        return f"--vectorization {run.vectorization} already spreads the worlds over processes"
    if run.engine == "nmmo" and run.vectorization is None:
        return "--engine nmmo already spreads its worlds over processes"
    if count > settings.train.num_envs:
        return f"each process needs a world, and train.num_envs is {settings.train.num_envs}"
    if count > _parts_of_minibatch(settings):
        return f"each process needs a part of the minibatch, and train.batch_rows is {settings.train.batch_rows}"
    if any_in_memory() or UNKNOWN in facts.values():
        return "some of its code or data is not in a file that another process could load"
    return None
