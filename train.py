"""The same as `nmmo-lab train`."""

import sys

from nmmo_lab.cli import main

if __name__ == "__main__":
    sys.exit(main(["train", *sys.argv[1:]]))
