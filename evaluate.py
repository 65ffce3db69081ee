"""The same as `nmmo-lab evaluate`."""

import sys

from nmmo_lab.cli import main

if __name__ == "__main__":
    sys.exit(main(["evaluate", *sys.argv[1:]]))
