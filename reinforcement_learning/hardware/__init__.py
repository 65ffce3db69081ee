"""Fitting a run to its machines.

devices.py chooses where the network runs, and placement.py where the worlds do. memory.py refuses sizes that cannot
fit in what host_memory.py finds, and ranks.py lets several processes train one policy. Those are started by
torchrun, or by local_ranks.py, whose ranks wait for each other at shared_barrier.py's barrier.
"""
