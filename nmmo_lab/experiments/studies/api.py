"""A study as one call."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from nmmo_lab.api.calls import plain, public_api, reraise_signal
from nmmo_lab.api.functions import Positive
from nmmo_lab.api.policies import PathLike, Policy, policy_file
from nmmo_lab.config.origin import TrainingOptions
from nmmo_lab.experiments.studies.orders import RunSpec
from nmmo_lab.experiments.studies.plan import plan_study
from nmmo_sim.settings import Count
from reinforcement_learning.runs.run_files import latest_policy


@public_api
def study(
    name: str,
    agent: PathLike | None = None,
    *,
    vary: Mapping[str, Sequence[Any] | np.ndarray] | None = None,
    seeds: Positive | Sequence[Count] = 3,
    jobs: Positive | None = None,
    config: PathLike | None = None,
    init_from: Policy | None = None,
    track: bool = True,
    allow_import: Sequence[str] = (),
    quiet: bool = False,
    **sections: Mapping[str, Any],
) -> Path:
    """Train every combination of the values in `vary` with each seed, or continue that. Returns the folder of the runs.

    `vary` is as in `{"train.gamma": [0.99, 0.997]}`, and can also have `"agent"`. `seeds` is their number, or a list.
    `jobs` runs train at once; by default, as many as the machine allows. `sections` are those of config.yaml, as in
    `train={"total_timesteps": 1e6}`, and hold for all runs. Raises `UserError` for bad input, and if a run fails.
    """
    from nmmo_lab.experiments.studies.running import run_study

    options = TrainingOptions(
        agent=str(agent) if agent else None,
        config=Path(config).expanduser() if config else None,
        init_from=latest_policy(policy_file(init_from)) if init_from else None,
        no_track=not track,
        allow_import=allow_import,
    )
    grid = {key: [*map(plain, values)] for key, values in (vary or {}).items()}
    plan = plan_study(name, grid, seeds, RunSpec(options, sections).with_agent)
    if stopped := run_study(plan, jobs):
        reraise_signal(stopped)
    return plan.folder
