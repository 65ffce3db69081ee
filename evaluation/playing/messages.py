"""What an evaluation and its child jobs say to each other. They send it pickled, through pipes of their own."""

from typing import TYPE_CHECKING, Any, NamedTuple

if TYPE_CHECKING:
    import numpy as np

    from evaluation.protocol.entrants import Entrant
    from evaluation.protocol.shards import Shard
    from evaluation.request import EvaluationRequest


class Prepare(NamedTuple):
    """Asks a job to load the players and make its worlds. It answers with `Ready`."""

    request: "EvaluationRequest"
    entrants: dict[str, "Entrant"]  # with their files' content, so that every job plays the same bytes
    torch_threads: int
    cores: int


class Ready(NamedTuple):
    """Says what a job has loaded, as `Venue.identity` has it."""

    identity: Any


class Play(NamedTuple):
    """Gives a job a shard. It answers with `Ticked` after each tick, and at last with `Finished`."""

    shard: "Shard"
    state: dict[str, Any] | None  # that of the shard's match, if it has begun


class Ticked(NamedTuple):
    """Says how many of a shard's lives have ended so far."""

    num_lives_ended: int


class Finished(NamedTuple):
    """Holds the lives of a shard that has been played to its end."""

    lives: "np.ndarray"


class Report(NamedTuple):
    """Asks a job for the state of its shard. It answers with `Reported`, unless it has just sent `Finished`."""


class Reported(NamedTuple):
    """Holds all that another job would need to go on with a shard. A job may also send this unasked."""

    state: dict[str, Any]


class PlayerStopped(NamedTuple):
    """Says that a player of the user's own has failed, which stops the whole evaluation."""

    message: str  # with the user's traceback


class Failed(NamedTuple):
    """Says why a job cannot go on."""

    reason: str
