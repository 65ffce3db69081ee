"""From an agent's legal options to its action.

Start with slots.py, which lays the legal options out for the network. heads.py scores and samples them, with the help
of pointing.py and cpu_heads.py. Before any of that, action_filter.py closes the options that the agent should not take.
"""
