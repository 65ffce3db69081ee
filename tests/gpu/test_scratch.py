"""Where a kernel's working space is on a GPU, as far as that can be checked without one."""

import re
from types import SimpleNamespace

import numpy as np
import pytest
import torch

from agent_zoo.adept import features as adept_features
from agent_zoo.swift import features as swift_features
from nmmo_common.compute import cuda_kernels, tensors
from nmmo_common.compute.cuda_kernels import (
    MAX_STACK_SCRATCH_BYTES,
    MAX_THREADS_WITH_SCRATCH_ARRAY,
    form_of,
    takes_scratch_array,
)
from nmmo_common.compute.device_functions import device_function
from nmmo_common.compute.kernels import Kernel
from nmmo_common.compute.tensors import CPU
from nmmo_sim.tensor_frame import TensorFrame
from reinforcement_learning.hardware.memory import estimate_memory
from reinforcement_learning.settings import TrainSettings
from tests.agent_zoo.frames import living
from tests.gpu.test_compiling import _num_words, _ptx
from tests.helpers import make_actor, make_policy

GPU = torch.device("cuda")


def run_threads(kernel, count, arguments, records, monkeypatch):
    """Run the function that a GPU's threads would, as plain Python, for more threads than there are indices."""
    threads = iter(range(count + 5))
    monkeypatch.setattr(cuda_kernels, "_numba_cuda", lambda: SimpleNamespace(grid=lambda _: next(threads)))
    entry = cuda_kernels._entry_point(kernel)
    for _ in range(count + 5):
        entry(count, arguments, records)


def call_of_describe(monkeypatch):
    """Return the arguments with which adept's observer runs its kernel."""
    calls = []
    real_call = Kernel.__call__

    def recording_call(kernel, count, *arguments, **options):
        if kernel is adept_features.DESCRIBE:
            calls.append(arguments)
        real_call(kernel, count, *arguments, **options)

    with monkeypatch.context() as patch:
        patch.setattr(Kernel, "__call__", recording_call)
        make_actor(make_policy("adept")).observer.observe(TensorFrame.of(living(), CPU))
    return calls[0]


def test_only_adepts_features_need_an_array():
    assert takes_scratch_array(adept_features.DESCRIBE)
    assert not takes_scratch_array(swift_features.DESCRIBE)


@pytest.mark.parametrize(("count", "num_records"), [(7, 7), (10, 3), (0, 0)])
def test_each_index_is_run_once_and_no_two_threads_share_a_record(count, num_records, monkeypatch):
    def note(index, record, amount):
        record["indices"][index] += amount

    scratch = np.dtype([("indices", "i8", (MAX_STACK_SCRATCH_BYTES,))])
    records = np.zeros(num_records, scratch)
    run_threads(Kernel(note, scratch=scratch), count, (1,), records, monkeypatch)
    for thread, record in enumerate(records):
        assert record["indices"].nonzero()[0].tolist() == list(range(thread, count, num_records))
    assert records["indices"].sum() == count


def test_the_launcher_passes_the_array_after_the_other_arguments(monkeypatch):
    launches = []
    loaded = SimpleNamespace(
        takes_scratch_array=True,
        num_scratch_records=cuda_kernels.LoadedKernel.num_scratch_records,
        launch=lambda words, stream: launches.append(words),
    )
    monkeypatch.setattr(tensors, "_on_gpu", lambda kernel, form: loaded)
    monkeypatch.setattr(torch.cuda, "current_device", lambda: 0)
    monkeypatch.setattr(torch.cuda, "current_stream", lambda device: SimpleNamespace(cuda_stream=0))
    monkeypatch.setattr(torch.Tensor, "is_cuda", True)

    record_bytes = adept_features.DESCRIBE.scratch.itemsize
    for count, length in [(100, 100), (10**6, MAX_THREADS_WITH_SCRATCH_ARRAY)]:
        tensors.launch_kernel(adept_features.DESCRIBE, torch.device("meta"), count, 7)
        assert launches.pop() == [count, 7, 0, 0, length, record_bytes, 0, length, record_bytes]


def test_the_memory_check_counts_the_array():
    network = make_policy("adept").network
    assert network.scratch_bytes >= adept_features.DESCRIBE.scratch.itemsize

    def gpu_bytes(num_envs):
        on_gpu = SimpleNamespace(gpu_worlds=True, sim_device=GPU)
        return estimate_memory(network, TrainSettings(num_envs=num_envs), 128, on_gpu, GPU).gpu

    with_array = gpu_bytes(256), gpu_bytes(4096)
    record_bytes = network.scratch_bytes
    network.scratch_bytes = 0
    assert with_array[0] - gpu_bytes(256) == 256 * 128 * record_bytes
    assert with_array[1] - gpu_bytes(4096) == MAX_THREADS_WITH_SCRATCH_ARRAY * record_bytes


@device_function
def shuffle(index, scratch, numbers):
    scratch.numbers[numbers[index]] = index
    numbers[index] = scratch.numbers[index]


def stack_bytes(ptx):
    return sum(map(int, re.findall(r"\.local .*__local_depot\d+\[(\d+)\]", ptx)))


@pytest.mark.slow
def test_adepts_features_take_little_stack(monkeypatch):
    pytest.importorskip("numba_cuda")
    arguments = call_of_describe(monkeypatch)
    ptx = _ptx(adept_features.DESCRIBE, form_of(arguments))
    [parameters] = re.findall(r"\.entry \S+\((.*?)\)", ptx, re.DOTALL)
    assert parameters.count(".param") == _num_words((0, arguments, np.zeros(0, adept_features.DESCRIBE.scratch)))
    assert stack_bytes(ptx) < MAX_STACK_SCRATCH_BYTES

    on_stack = Kernel(shuffle, scratch=np.dtype([("numbers", "i8", (100,))], align=True))
    assert stack_bytes(_ptx(on_stack, form_of((np.zeros(0, np.int64),)))) == 800
