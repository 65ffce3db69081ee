"""How an episode begins and ends: its rules, map, spawning and winners. Start with starts.py."""
