"""Games of the user's own. docs/guide/own-game.md says how to write one.

    loading.py   from FILE.py:NAME, or from the object itself, to a game that settings can name in any process
    checks.py    refusing a game that an engine would not play as it is written
    digest.py    the hash by which runs and results tell one version of a game from another
    calls.py     calling a game's own functions, and checking what they return
    referee.py   deciding the winners between ticks, with such a function

The engine's compiled modules import none of this.
"""
