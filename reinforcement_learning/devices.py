"""Choosing the device, and setting torch up for it."""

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
