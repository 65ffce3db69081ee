"""Players that the user wrote, as `--yardstick bots.py:Camper` names them.

Start with player.py, which seats one. code.py loads its class, and instance.py makes, calls and saves one object of
that class. actions.py checks what it returns, and errors.py says what went wrong.
"""
