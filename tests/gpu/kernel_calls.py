"""Finding every kernel that a GPU would run, and the form of its arguments, by training on the CPU."""

from unittest.mock import patch

from agent_zoo.registry import BUILTIN_AGENTS
from nmmo_common.compute.cuda_kernels import form_of
from nmmo_common.compute.kernels import Kernel
from nmmo_common.compute.tensors import CPU
from nmmo_lab.cli.training_flags import request_from_flags
from nmmo_lab.workflows.training import make_trainer
from nmmo_sim.native.cuda_worlds import CudaWorlds
from tests.helpers import TINY


def _open_gpu_worlds_on_the_cpu(placement, world_config, count, *_, **__):
    return CudaWorlds(world_config, count, CPU)


def kernel_calls():
    """Return each distinct (kernel, form) that one update of each built-in agent calls."""
    calls = {}
    real_call = Kernel.__call__

    def recording_call(kernel, count, *arguments, **options):
        is_for_cpu_only = kernel.function.__module__.endswith(("cpu_heads", "cpu_lstm"))
        if not is_for_cpu_only:
            calls[kernel, form_of(arguments)] = None
        real_call(kernel, count, *arguments, **options)

    with (
        patch.object(Kernel, "__call__", recording_call),
        patch("nmmo_lab.workflows.trainer_setup.open_worlds", _open_gpu_worlds_on_the_cpu),
    ):
        for agent in BUILTIN_AGENTS:
            with make_trainer(request_from_flags([*TINY, "-a", agent]).settings) as trainer:
                trainer.update()
    return list(calls)
