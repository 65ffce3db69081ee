"""Lean networks, which compute what a built-in network does for one tick on a CPU, with less work.

While weights are fixed, as in an evaluation, all that depends on them alone can be worked out once: each task's part of
a layer, a convolution of each pattern of tiles, and the product of linear layers that follow each other. The results
are the network's, up to rounding.

Start with base.py. choosing.py says which networks have a lean one, and checks that the two agree. Each agent's own
is the lean.py in its folder, and published.py has what takeru's and the start kit's share.
"""
