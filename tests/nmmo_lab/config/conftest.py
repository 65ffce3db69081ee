import pytest
import torch

from reinforcement_learning.hardware import gpu_support


@pytest.fixture
def with_gpu(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "is_bf16_supported", lambda including_emulation: True)
    monkeypatch.setattr(gpu_support, "gpu_is_large", lambda: False)


@pytest.fixture
def without_gpu(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)


@pytest.fixture
def notices(monkeypatch):
    """The lines that training requests log."""
    lines = []
    for level in ("info", "warning"):
        monkeypatch.setattr(f"nmmo_lab.config.request.log.{level}", lambda text, *parts: lines.append(text % parts))
    return lines
