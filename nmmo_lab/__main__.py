"""`python -m nmmo_lab` is the same as `nmmo-lab`."""

import sys

from nmmo_lab.cli import main

if __name__ == "__main__":
    sys.exit(main())
