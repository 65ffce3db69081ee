"""Choosing the device, and setting torch up for it."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

import torch

from nmmo_common.errors import UserError
from reinforcement_learning.settings import Device


def choose_device(wanted: Device, deterministic: bool = True, bf16: bool = False) -> torch.device:
    if wanted == "cpu" or (wanted == "auto" and not torch.cuda.is_available()):
        return torch.device("cpu")
    if not torch.cuda.is_available():
        raise UserError("train.device is cuda, but torch finds no CUDA GPU. Pass --train.device cpu, or auto.")
    torch.backends.cudnn.deterministic = deterministic
    # With TF32's ten bits, acting and learning would disagree on an action's probability. bf16 has seven.
    torch.backends.cudnn.allow_tf32 = bf16
    return torch.device("cuda")


@contextmanager
def own_torch_settings() -> Iterator[None]:
    """Inside, gradients are on and floats have 32 bits. On leaving, torch is as the caller had it."""
    with ExitStack() as stack, torch.random.fork_rng(devices=[]), torch.enable_grad():
        stack.callback(torch.set_default_dtype, torch.get_default_dtype())
        torch.set_default_dtype(torch.float32)
        if torch.cuda.is_available():  # `choose_device` sets these
            for name in ("deterministic", "allow_tf32"):
                stack.callback(setattr, torch.backends.cudnn, name, getattr(torch.backends.cudnn, name))
        yield
