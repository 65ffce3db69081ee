"""What every other package needs. Nothing here knows about the game.

`errors.py` has the error that users see as a message. `files.py`, `locks.py`, `yaml_files.py`, `packing.py` and
`inert_pickle.py` read and write files safely. `imports.py` loads the user's own code, and `signals.py` lets a command
stop cleanly. `nmmo_version.py` checks which nmmo is installed, and `moved_modules.py` keeps old import paths working.
`compute/` compiles functions for CPUs and GPUs, and runs them.
"""
