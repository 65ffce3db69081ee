"""Where users' agents have found the error that is shown as a message."""

from nmmo_common.errors import UserError, suggest

__all__ = ["UserError", "suggest"]
