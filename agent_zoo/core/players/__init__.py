"""Players, which hold seats and choose their actions.

Start with actor.py, which makes a policy into a player. yardsticks.py has the scripted players, and seating.py loads
either kind. playable.py wraps an actor for users, as `agent_zoo.load` returns it.
"""
