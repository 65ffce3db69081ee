"""The ways in which a player of the user's own can stop a command."""

from nmmo_common.errors import UserError


class PlayerFailed(UserError):
    """A player raised an exception or returned a malformed action. The message has its name, the tick and the cause."""


class PlayerNotSaved(UserError):
    """A player remembers something that has no stored form, so play cannot go on exactly after a stop."""


class MalformedAction(Exception):
    """What a player returned is not in the form of actions. The message goes on from "it returned"."""
