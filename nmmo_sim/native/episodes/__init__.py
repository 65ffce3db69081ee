"""How an episode begins and ends. Start with `starts.py`, which draws its map and its game.

`maps.py` and `map_cache.py` give the bare terrain, `rule_records.py` the rules, and `difficulty.py` the game's level.
Those run in Python. The rest are device functions: `terrain.py` adds resources to the map, `spawning.py` places the
agents, and `winning.py` decides who has won.
"""
