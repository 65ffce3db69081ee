"""GPUs that are too old for bfloat16 or for the installed torch. Only torch's description of the GPU is made up."""

from dataclasses import replace
from types import SimpleNamespace

import pytest
import torch

from agent_zoo.registry import find_agent
from nmmo_common.errors import UserError
from nmmo_lab.cli.training_flags import request_from_flags
from nmmo_lab.config.presets import preset_layer
from reinforcement_learning.hardware.gpu_support import require_torch_built_for_gpu

V100, T4, RTX_4090, H100, RTX_5090 = (7, 0), (7, 5), (8, 9), (9, 0), (12, 0)
CUDA_12 = ["sm_50", "sm_60", "sm_70", "sm_75", "sm_80", "sm_86", "sm_90a"]
CUDA_13 = ["sm_75", "sm_80", "sm_86", "sm_90", "sm_100", "sm_120", "compute_120"]


def pretend_gpu(monkeypatch, capability, architectures=CUDA_13, gigabytes=16):
    major, minor = capability
    properties = SimpleNamespace(name="GPU", major=major, minor=minor, total_memory=gigabytes * 10**9)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "current_device", lambda: 0)
    monkeypatch.setattr(torch.cuda, "get_device_properties", lambda device=None: properties)
    monkeypatch.setattr(torch.cuda, "get_arch_list", lambda: architectures)


@pytest.mark.parametrize("agent", ["adept", "yaofeng"])
@pytest.mark.parametrize(
    ("gpu", "flags", "bf16"), [(T4, [], False), (V100, [], False), (H100, [], True), (T4, ["--train.bf16"], True)]
)
def test_the_gpu_preset_takes_bf16_only_where_the_gpu_has_it(monkeypatch, agent, gpu, flags, bf16):
    pretend_gpu(monkeypatch, gpu)
    train = request_from_flags(["-a", agent, "--preset", "gpu", *flags]).settings.train
    assert (train.num_envs, train.bf16) == (256, bf16)


@pytest.mark.parametrize(
    ("gigabytes", "flags", "sizes"),
    [
        (24, "-a adept", (256, 196_608)),
        (80, "-a adept", (512, 393_216)),
        (80, "-a yaofeng --preset gpu", (512, 524_288)),
        (80, "-a adept --learner mappo", (512, 393_216)),
        (80, "-a adept --learner qmix", (256, 196_608)),
        (80, "-a yaofeng", (15, 32_768)),
        (80, "-a adept --preset gpu --train.num-envs 300 --train.batch-size 1e5", (300, 100_000)),
    ],
)
def test_the_gpu_preset_has_twice_the_worlds_on_a_large_gpu(monkeypatch, gigabytes, flags, sizes):
    pretend_gpu(monkeypatch, H100, gigabytes=gigabytes)
    train = request_from_flags(flags.split()).settings.train
    assert (train.num_envs, train.batch_size) == sizes


def test_an_own_agents_gpu_preset_is_taken_as_written_on_a_large_gpu(monkeypatch):
    pretend_gpu(monkeypatch, H100, gigabytes=80)
    own_agent = replace(find_agent("swift"), name="scout")
    assert preset_layer(own_agent, "gpu")["train"]["num_envs"] == 256


@pytest.mark.parametrize(
    ("gpu", "architectures", "has_code"),
    [
        (V100, CUDA_13, False),
        (V100, CUDA_12, True),
        (T4, CUDA_13, True),
        (RTX_4090, CUDA_13, True),
        (H100, CUDA_12, True),
        (RTX_5090, CUDA_12, False),
        (RTX_5090, [*CUDA_12, "compute_90"], True),
        ((9, 4), ["gfx90a", "gfx942"], True),
    ],
)
def test_a_gpu_is_refused_if_torch_has_no_code_for_it(monkeypatch, gpu, architectures, has_code):
    pretend_gpu(monkeypatch, gpu, architectures)
    if has_code:
        require_torch_built_for_gpu()
    else:
        with pytest.raises(UserError, match=rf"capability is {gpu[0]}\.{gpu[1]}.*--train.device cpu"):
            require_torch_built_for_gpu()
