"""The program of a child job, which `jobs.py` starts. It plays the shards that it is sent, until its input closes."""

import os
from contextlib import closing, suppress
from queue import SimpleQueue
from typing import IO, Any

from agent_zoo.core.players.own.errors import PlayerFailed
from evaluation.playing.garbage import make_full_collections_rare
from evaluation.playing.messages import (
    Failed,
    Finished,
    Play,
    PlayerStopped,
    Ready,
    Report,
    Reported,
    Ticked,
)
from nmmo_common.imports import describe_failure
from nmmo_common.interpreters import join_parent, send


def _serve(orders: SimpleQueue[Any], answers: IO[bytes]) -> None:
    """Load what the first order names, and then play one shard after another."""
    request, entrants, torch_threads, cores = orders.get()

    # These load torch, which takes seconds, and so come after the signals have been set.
    from evaluation.playing.venue import Venue
    from reinforcement_learning.hardware.devices import own_torch_settings, using_cores

    with own_torch_settings(), using_cores(cores, torch_threads), closing(Venue(request, entrants)) as venue:
        send(answers, Ready(venue.identity))
        while True:
            order = orders.get()
            if not isinstance(order, Play):
                continue  # A request for a report has crossed with the end of the last shard.
            venue.begin(order.shard, order.state)
            while venue.tick():
                send(answers, Ticked(venue.num_lives_ended))
                is_asked = not orders.empty() and isinstance(orders.get(), Report)
                if is_asked or venue.state_is_due:
                    send(answers, Reported(venue.state()))
            send(answers, Finished(venue.finish()))


def main() -> None:
    make_full_collections_rare()
    orders, answers = join_parent()
    try:
        _serve(orders, answers)
    except Exception as error:
        message = PlayerStopped(str(error)) if isinstance(error, PlayerFailed) else Failed(describe_failure(error))
        with suppress(OSError):  # The parent may have gone.
            send(answers, message)
    os._exit(1)  # Python's usual exit would flush a pipe that may be broken, and wait on one that is being read.


if __name__ == "__main__":
    main()
