"""The same as `nmmo-lab summarize`."""

import sys
from pathlib import Path

if __name__ == "__main__":
    sys.path[0] = str(Path(__file__).resolve().parents[1])  # as for the launchers at the top
    from nmmo_lab.cli import main

    sys.exit(main(["summarize", *sys.argv[1:]]))
