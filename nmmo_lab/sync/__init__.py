"""Copying a run to a store, such as an S3 bucket or another folder, and back: `nmmo-lab sync`.

Start with `transfer.py`, which has `upload` and `fetch`. `stores.py` reads and writes a store's files, `manifest.py`
says which of them make up the run, and `lineage.py` tells whether one copy of a run continues another.
"""
