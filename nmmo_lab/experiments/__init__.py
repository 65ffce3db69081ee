"""Many runs at once. A *study* trains a grid of settings over several seeds, and a *sweep* searches for good settings.

A study starts worker processes of its own, and waits for them. A sweep starts none: the command itself is a worker,
which trains one run after another, and the user adds workers by starting the same command again.

Start with `runner.py`, the loop by which workers share the runs, and then `studies/` or `sweeps/`.
`conditions.py` says what must stay the same for runs to be compared, and `setting_names.py` handles settings by their
full names, such as `train.gamma`, which is how both kinds vary them.
"""

from nmmo_lab.own_packages import ALL_PACKAGES, use_own_packages

use_own_packages(ALL_PACKAGES)
