"""Many runs at once. A *study* trains a grid of settings over several seeds, and a *sweep* searches for good settings.

Start with `runner.py`, the loop by which the workers of either kind share its runs, and then `studies/` or `sweeps/`.
`conditions.py` says what must stay the same for runs to be compared, and `setting_names.py` handles settings by their
full names, such as `train.gamma`, which is how both kinds vary them.
"""
