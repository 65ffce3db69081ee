"""The check that two engines agree on every tick, which `nmmo-lab verify` and the tests run.

Start with `side_by_side.py`, which plays a scenario on the native engine and on the real nmmo. `compare.py` lists what
must be equal, and `coverage.py` counts what was reached. `scenarios.py` and `random_rules.py` choose what to play.
`processors.py` compares the native engine on a GPU with itself on the CPU.
"""
