"""Run `nmmo-lab summarize` under the name that upstream's script has."""

import sys
from pathlib import Path

if __name__ == "__main__":
    # Python puts this script's folder first on the path, where statistics/ would hide the standard library's module.
    # The repository's root takes its place, as it does for train.py and evaluate.py.
    sys.path[0] = str(Path(__file__).resolve().parents[1])
    from nmmo_lab.cli import main

    sys.exit(main(["summarize", *sys.argv[1:]]))
