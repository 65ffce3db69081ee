"""The simulation: many worlds of Neural MMO that step together.

Start with `worlds.py`, the interface of every engine, and with `frame.py`, which is what a step returns. `game.py` and
`actions.py` hold nmmo's constants, and `settings.py` the `env` settings. `tensor_frame.py`, `padded.py` and
`picture.py` turn what an engine shows into tensors, into nmmo's own observations and into pixels.

    games/      the games and the rules that can be changed
    commentary/ games in words: their goals, standings and endings
    own_games/  loading and refereeing the user's own games
    tasks/      tasks as data
    native/     the compiled engine
    reference/  the real nmmo package as a second engine
    parity/     the check that the two engines agree
    vector/     `make_worlds`, and workers that hold worlds in other processes
    scripted/   players that need no network
"""

from nmmo_common.moved_modules import keep_old_import_paths

keep_old_import_paths()
