"""The Python API, which `nmmo_lab` exports. Start with functions.py, which has train, evaluate, summarize and report.

calls.py checks their arguments, and policies.py reads the many ways of naming what to evaluate. runs.py and lives.py
make what the functions return. `nmmo_lab.study` is in experiments/studies/api.py.
"""

from nmmo_lab.own_packages import ALL_PACKAGES, use_own_packages

use_own_packages(ALL_PACKAGES, warn=True)
