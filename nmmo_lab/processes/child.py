"""The program of each of a run's processes but the first, which leader.py starts."""

import os
from contextlib import suppress
from queue import SimpleQueue
from typing import IO, Any

from nmmo_common.interpreters import join_parent, send


class _LinkToLeader:
    def __init__(self, messages: SimpleQueue[Any], pipe: IO[bytes]) -> None:
        self._messages = messages
        self._pipe = pipe

    def send(self, message: object) -> None:
        send(self._pipe, message)

    def receive(self) -> Any:
        return self._messages.get()

    def has_message(self) -> bool:
        return not self._messages.empty()


def _work(link: _LinkToLeader) -> None:
    """Load the run that the leader names, say what was loaded, and do this rank's part of it."""
    import torch

    from nmmo_common.user_code.loader import one_version_of_code
    from nmmo_lab.processes.leader import identity_of
    from reinforcement_learning.hardware.devices import own_torch_settings, using_cores
    from reinforcement_learning.hardware.local_ranks import LocalRanks

    rank, count = link.receive()
    ranks = LocalRanks(rank, count, [link])
    assignment = ranks.broadcast(None)
    plan = assignment.plan
    torch.set_float32_matmul_precision(assignment.matmul_precision)
    with one_version_of_code(), own_torch_settings(), using_cores(plan.cores, plan.torch_threads):
        request, curriculum = assignment.load()
        ranks.gather_to_leader(identity_of(request, curriculum))
        assignment.work(request, curriculum, ranks)


def main() -> None:
    link = _LinkToLeader(*join_parent())
    # This loads torch, which takes seconds, and so comes after the signals have been set.
    from reinforcement_learning.hardware.local_ranks import ChildFailure

    try:
        _work(link)
    except BaseException as error:
        with suppress(OSError):  # The leader may have gone.
            link.send(ChildFailure.of(error))
    os._exit(0)  # Python's usual exit would flush a pipe that may be broken, and wait on one that is being read.


if __name__ == "__main__":
    main()
