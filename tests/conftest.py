import os
import socket
from contextlib import ExitStack
from pathlib import Path

# Before Numba or torch is imported. An overrun in a world's record would silently write into the
# next field, so tests run with bounds checks, in a cache of their own. Subprocesses inherit all this.
_CACHE = Path(__file__).parents[1] / ".test_cache"
os.environ["NUMBA_BOUNDSCHECK"] = "1"
os.environ["NUMBA_CACHE_DIR"] = str(_CACHE / "numba")
os.environ["NMMO_LAB_CACHE"] = str(_CACHE / "nmmo-lab")
os.environ["OMP_NUM_THREADS"] = "1"  # the test workers already fill the cores
os.environ["WANDB_MODE"] = "disabled"  # whatever account this machine has

import psutil  # noqa: E402
import pytest  # noqa: E402
from hypothesis import settings  # noqa: E402

settings.register_profile("quick", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("quick")


def pytest_configure(config):
    if not hasattr(config, "workerinput"):  # compile once, before the workers start
        from nmmo_sim.native.kernels import load_kernels

        load_kernels()


def pytest_runtest_setup(item):
    if item.get_closest_marker("loopback") and _has_other_networks():
        pytest.skip("it needs a network with only loopback: run pytest through scripts/on_loopback.sh")


def _has_other_networks():
    return any(
        address.family == socket.AF_INET
        for name, own in psutil.net_if_addrs().items()
        if name != "lo"
        for address in own
    )


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def cli(capsys):
    """Runs a command in this process, and gives its exit code and all that it printed."""
    from nmmo_lab.cli import main

    def run(*arguments):
        code = main([str(argument) for argument in arguments])
        return code, "".join(capsys.readouterr())

    return run


@pytest.fixture
def succeeds(cli):
    def run(*arguments):
        code, output = cli(*arguments)
        assert code == 0, output
        return output

    return run


@pytest.fixture
def refuses(cli):
    def run(*arguments):
        code, output = cli(*arguments)
        assert code == 2, output
        assert output.count("error: ") == 1
        return output

    return run


@pytest.fixture
def trainer_with():
    from nmmo_lab.cli.training_flags import request_from_flags
    from nmmo_lab.workflows.training import make_trainer
    from tests.helpers import TINY

    with ExitStack() as stack:

        def make(flags):
            return stack.enter_context(make_trainer(request_from_flags([*TINY, *flags.split()]).settings))

        yield make
