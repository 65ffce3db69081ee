"""Sweeps: searching for good settings with `nmmo-lab train -m sweep`. Each run of a sweep is a *trial*.

Start with `running.py`, in which Optuna chooses the trials, or `on_wandb.py`, in which W&B's server does. `space.py`
and `parameters.py` read the config's `sweep` section, `trials.py` trains and judges one trial, and `conditions.py`
checks that a sweep is continued as it began. `wandb_record.py` remembers a W&B sweep and its trials.
"""
