"""Making many worlds, and spreading them over workers.

Start with `make_worlds` in `engines.py`. `workers.py` steps the worlds of several workers as one, and replaces a worker
that fails. A worker is a process (`process_workers.py`) or a Ray actor (`ray_workers.py`).
"""
