"""Starting commands on two ranks. Tests that do so are marked `loopback`, since torchrun listens on every interface."""

import os

from tests.helpers import ROOT, start

TORCHRUN = ("-m", "torch.distributed.run", "--standalone", "--local-addr", "127.0.0.1", "--nproc-per-node", "2")


def environment_of_ranks():
    return os.environ | {"GLOO_SOCKET_IFNAME": "lo", "PYTHONPATH": str(ROOT)}


def start_on_two_ranks(*arguments):
    # Without the "--", torchrun would take some of the command's flags for abbreviations of its own.
    return start("--", *arguments, before=TORCHRUN, env=environment_of_ranks())


def succeeds_on_two_ranks(*arguments):
    """Run a command on two ranks, assert that it succeeds, and return what it printed."""
    with start_on_two_ranks(*arguments) as process:
        output = process.stdout.read()
    assert process.returncode == 0, output
    return output
