"""Players, which hold seats and choose their actions.

Start with actor.py, which makes a policy into a player. yardsticks.py seats the built-in scripted players, own/ those
that the user wrote, and naming.py tells the two apart. seating.py loads any of these. playable.py wraps an actor for
users, as `agent_zoo.load` returns it.
"""
