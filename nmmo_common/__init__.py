"""What every other package needs. Nothing here knows about the game.

`errors.py` has the error that users see as a message. `files.py`, `partial_files.py`, `locks.py`, `yaml_files.py`,
`packing.py` and `inert_pickle.py` read and write files safely. `imports.py` loads the user's own code, which
`user_code/` keeps up to date and hashes. `likeness.py` compares what made two runs or results. `global_generators.py`
seeds the generators that users' code may draw from, `signals.py` lets a command stop cleanly, and `interpreters.py`
starts child processes. `nmmo_version.py` checks which nmmo is installed, and `moved_modules.py` keeps old import paths
working. `compute/` compiles functions for CPUs and GPUs, and runs them. `versions.py` refuses a JSON file
of a later version.
"""
