"""The same as `nmmo-lab condition`."""

import sys
from pathlib import Path

if __name__ == "__main__":
    sys.path[0] = str(Path(__file__).resolve().parents[1])  # as for the launchers at the top
    from nmmo_lab.cli import main

    sys.exit(main(["condition", *sys.argv[1:]]))
