"""Finds every kernel that a GPU would run, and the types of its arguments, by training on the CPU."""

from unittest.mock import patch

from agent_zoo.registry import BUILTIN_AGENTS
from nmmo_common.compute import tensors
from nmmo_common.compute.cuda_kernels import form_of
from nmmo_common.compute.kernels import Kernel
from nmmo_lab.cli.training_flags import request_from_flags
from nmmo_lab.workflows.training import make_trainer
from nmmo_sim.native.cuda_worlds import CudaWorlds
from tests.helpers import TINY


def kernel_calls():
    calls, call = {}, Kernel.__call__

    def noting(kernel, count, *arguments, **options):
        if not kernel.function.__module__.endswith("cpu_heads"):
            calls[kernel, form_of(arguments)] = None
        call(kernel, count, *arguments, **options)

    def open_worlds(placement, rules, count, *_):
        return CudaWorlds(rules, count, tensors.CPU)

    with patch.object(Kernel, "__call__", noting), patch("nmmo_lab.workflows.trainer_setup.open_worlds", open_worlds):
        for agent in BUILTIN_AGENTS:
            with make_trainer(request_from_flags([*TINY, "-a", agent]).settings) as trainer:
                trainer.update()
    return list(calls)
