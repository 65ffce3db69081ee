"""The environment that all tests run in, and the fixtures that they share. Plain helpers are in helpers.py."""

import os
import signal
import socket
import sys
from contextlib import ExitStack
from pathlib import Path

# These must be set before Numba or torch is imported. Subprocesses inherit them.
# An index past the end of an array in a world's record would silently write into the next field. So the tests run with
# bounds checks, and keep the code that is compiled that way in a cache of their own.
_CACHE = Path(__file__).parents[1] / ".test_cache"
os.environ["NUMBA_BOUNDSCHECK"] = "1"
os.environ["NUMBA_CACHE_DIR"] = str(_CACHE / "numba")
os.environ["NMMO_LAB_CACHE"] = str(_CACHE / "nmmo-lab")
os.environ["OMP_NUM_THREADS"] = "1"  # The test workers already fill the cores.
os.environ["ONEDNN_MAX_CPU_ISA"] = "AVX2"  # So runs are in float32 on every processor, unless a test says otherwise.
os.environ["WANDB_MODE"] = "disabled"  # Nothing may go to an account that the machine happens to have.

import psutil  # noqa: E402
import pytest  # noqa: E402
from hypothesis import settings  # noqa: E402

pytest.register_assert_rewrite("tests.helpers")  # So that its failures show the values too.

settings.register_profile("quick", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("quick")


def pytest_configure(config):
    # A shell starts a background job with SIGINT ignored, but tests of Ctrl-C expect Python's usual KeyboardInterrupt.
    if signal.getsignal(signal.SIGINT) == signal.SIG_IGN:
        signal.signal(signal.SIGINT, signal.default_int_handler)

    # The engine is compiled once, before the workers of pytest-xdist start, and not by each of them.
    is_worker = hasattr(config, "workerinput")
    if not is_worker:
        from nmmo_sim.native.kernels import load_kernels

        load_kernels()


def pytest_runtest_setup(item):
    if item.get_closest_marker("loopback") and _has_other_networks():
        pytest.skip("it needs a network with only loopback: run pytest through scripts/on_loopback.sh")


def _has_other_networks():
    for interface, addresses in psutil.net_if_addrs().items():
        if interface != "lo" and any(address.family == socket.AF_INET for address in addresses):
            return True
    return False


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(autouse=True)
def _with_the_imports_put_back(tmp_path, monkeypatch):
    """Forget the code that a test writes and loads, since later tests give theirs the same names."""
    monkeypatch.setattr(sys, "path", list(sys.path))
    earlier_names = set(sys.modules)
    yield
    for name in sys.modules.keys() - earlier_names:
        attributes = getattr(sys.modules[name], "__dict__", {})
        # A package without an `__init__.py` has no file, and its spec names its folder.
        if str(tmp_path) in f"{attributes.get('__file__')} {attributes.get('__spec__')}":
            del sys.modules[name]


@pytest.fixture
def cli(capsys):
    """Give a function that runs a command in this process, and returns its exit code and all that it printed."""
    from nmmo_lab.cli import main

    def run(*arguments):
        exit_code = main([str(argument) for argument in arguments])
        printed = capsys.readouterr()
        return exit_code, printed.out + printed.err

    return run


@pytest.fixture
def succeeds(cli):
    """Give a function that runs a command, asserts that it succeeds, and returns what it printed."""

    def run(*arguments):
        exit_code, output = cli(*arguments)
        assert exit_code == 0, output
        return output

    return run


@pytest.fixture
def refuses(cli):
    """Give a function that runs a command, asserts that it ends with one error message, and returns what it printed."""

    def run(*arguments):
        exit_code, output = cli(*arguments)
        assert exit_code == 2, output
        assert output.count("error: ") == 1
        return output

    return run


@pytest.fixture
def trainer_with():
    """Give a function that makes a tiny trainer from a string of further flags. It is closed after the test."""
    from nmmo_lab.cli.training_flags import request_from_flags
    from nmmo_lab.workflows.training import make_trainer
    from tests.helpers import TINY

    with ExitStack() as stack:

        def make(flags):
            request = request_from_flags([*TINY, *flags.split()])
            return stack.enter_context(make_trainer(request.settings))

        yield make
