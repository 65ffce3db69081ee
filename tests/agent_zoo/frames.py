"""Frames that several of these tests share."""

from tests.helpers import HELDOUT, busy_frames


def living(tick=0):
    """Return a copy of the living agents of one of the busy frames, which a test may change."""
    frame = busy_frames()[tick]
    return frame.select(~frame.agents["died"])


def task_number(label, **arguments):
    """Return the index of the first held-out task with this label and these arguments, for an agent's `task`."""
    matches = (task.label == label and arguments.items() <= task.args.items() for task in HELDOUT.tasks)
    return list(matches).index(True)


def options_left(actor, frame):
    """Return the `ActionMask` that an actor's filter leaves to the frame's agents."""
    return actor.act(frame).frame.numpy().legal()
