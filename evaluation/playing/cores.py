"""How many jobs an evaluation has, and how they share the machine's cores."""

from typing import NamedTuple

import torch

from evaluation.request import EvaluationRequest
from nmmo_common.compute.cores import usable_cores
from nmmo_common.errors import UserError
from nmmo_common.imports import any_in_memory
from reinforcement_learning.hardware.host_memory import BYTES_PER_PROCESS, free_memory

# Besides what any process takes, a job holds a few copies of each policy file.
_COPIES_OF_A_POLICY = 4


class JobPlan(NamedTuple):
    """How many jobs there are, and what each may use."""

    jobs: int
    cores: int  # for compiled kernels, whose results do not depend on their number
    torch_threads: int


def plan_jobs(request: EvaluationRequest, device: torch.device, num_shards: int, policy_bytes: int) -> JobPlan:
    """Return the plan for an evaluation.

    Args:
        request: It may say how many jobs to have. Otherwise there is one for each core, as far as memory goes.
        device: Where the networks run.
        num_shards: The shards of the whole evaluation, including those that have been played.
        policy_bytes: The size of all its policy files together.
    """
    num_cores = min(usable_cores(), torch.get_num_threads())  # So OMP_NUM_THREADS is obeyed too.
    # A network's rounding may depend on its threads. So their number follows from the shards, and not from the jobs.
    torch_threads = max(1, num_cores // num_shards)

    obstacle = _why_only_one_job(request, device)
    if obstacle and request.jobs and request.jobs > 1:
        raise UserError(f"--jobs {request.jobs} cannot be had, since {obstacle}. Leave it out.")

    # This process is the first job, and has its memory already.
    num_fitting = 1 + free_memory() // (BYTES_PER_PROCESS + _COPIES_OF_A_POLICY * policy_bytes)
    wanted = request.jobs or min(num_cores, num_fitting)
    jobs = 1 if obstacle else min(wanted, num_shards)
    if jobs > num_fitting:
        raise UserError(f"--jobs {request.jobs} would run out of memory. --jobs {num_fitting} would fit.")
    return JobPlan(jobs, cores=max(1, usable_cores() // jobs), torch_threads=torch_threads)


def _why_only_one_job(request: EvaluationRequest, device: torch.device) -> str | None:
    if device.type != "cpu":
        return "the networks are on a GPU, which one process uses"
    if any_in_memory():
        return "other processes would lack the class that was passed, unless it is named as FILE.py:NAME"
    if request.vectorization not in (None, "serial"):
        return f"--vectorization {request.vectorization} already spreads the worlds over processes"
    if request.engine == "nmmo" and request.vectorization is None:
        return "--engine nmmo already spreads its worlds over processes"
    return None
