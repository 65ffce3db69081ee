"""A user's kernel runs the machine code of the source that was loaded, whatever is in the cache or on disk."""

from pathlib import Path

import numpy as np

from nmmo_common.imports import import_code

KERNEL = """
from nmmo_common.compute.device_functions import device_function
from nmmo_common.compute.kernels import Kernel
from kernel_pay import PAY

@device_function
def amount():
    return PAY

@device_function
def pay(index, out):
    out[index] = amount()

PAY_KERNEL = Kernel(pay)
"""


def paid_by(module):
    out = np.zeros(1)
    module.PAY_KERNEL(1, out)
    return out[0]


def test_a_kernel_follows_each_edit_even_one_between_its_import_and_its_first_call(monkeypatch):
    monkeypatch.syspath_prepend(".")
    Path("paying.py").write_text(KERNEL)
    Path("kernel_pay.py").write_text("PAY = 1")
    first = import_code("paying.py")
    Path("kernel_pay.py").write_text("PAY = 2")
    assert paid_by(first) == 1
    assert paid_by(import_code("paying.py")) == 2
    Path("kernel_pay.py").write_text("PAY = 3")
    assert paid_by(import_code("paying.py")) == 3
