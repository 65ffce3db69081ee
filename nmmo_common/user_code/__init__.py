"""Loading the user's own code, and telling one version of it from another.

Start with `loader.py`, which runs the code as it is on disk and hashes the very bytes that it runs. `sources.py` finds
the files that belong to some code, and `syntax.py` reads one file's imports and its hash.
"""
