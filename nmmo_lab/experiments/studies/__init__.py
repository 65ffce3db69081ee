"""Studies: a grid of settings, with each combination trained over several seeds.

Start with `api.py`. `plan.py` turns the grid into runs, each with a `RunSpec` of `run_spec.py`, and `record.py` keeps
`study.json`. `running.py` starts the processes of `worker.py`, on the cores and GPUs that `machine.py` deals out.
"""
