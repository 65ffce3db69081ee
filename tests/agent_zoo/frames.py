"""Frames that several of these tests share."""

from tests.helpers import busy_frames


def living(tick=0):
    """Return a copy of the living agents of one of the busy frames, which a test may change."""
    frame = busy_frames()[tick]
    return frame.select(~frame.agents["died"])


def options_left(actor, frame):
    """Return the `ActionMask` that an actor's filter leaves to the frame's agents."""
    return actor.act(frame).frame.numpy().legal()
