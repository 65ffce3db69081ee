"""The machinery that makes any agent play. This folder is not an agent.

`players/` makes a policy choose actions, and is the place to start. On each tick it uses `actions/` to filter the legal
options, `inputs/` to make the network's input, and `actions/` again to draw an action. `policies/` saves and loads.
`lean/` runs the built-in networks with less work while their weights are fixed. `matrix_products.py` has dense layers
that are quicker on some processors, partly by the kernel in `sparse_products.py`. `cpu_lstm.py` has swift's and adept's
LSTM for a CPU, and `steady_weights.py` lets a network prepare its weights and encode its tasks once for a rollout.
"""
