"""`nmmo_lab.study`, which is `nmmo-lab study` as a Python call."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from nmmo_lab.api.calls import plain, public_api, reraise_signal
from nmmo_lab.api.functions import Positive
from nmmo_lab.api.policies import PathLike, Policy, policy_file
from nmmo_lab.config.origin import TrainingOptions
from nmmo_lab.experiments.studies.plan import plan_study
from nmmo_lab.experiments.studies.run_spec import RunSpec
from nmmo_sim.own_games.loading import with_objects_named
from nmmo_sim.settings import Count
from reinforcement_learning.runs.run_files import latest_policy


@public_api
def study(
    name: str,
    agent: PathLike | None = None,
    *,
    populations: Sequence[PathLike] = (),
    vary: Mapping[str, Sequence[Any] | np.ndarray] | None = None,
    seeds: Positive | Sequence[Count] = 3,
    jobs: Positive | None = None,
    config: PathLike | None = None,
    init_from: Policy | None = None,
    track: bool = True,
    allow_import: Sequence[str] = (),
    harmless_edit: str | None = None,
    quiet: bool = False,
    **sections: Mapping[str, Any],
) -> Path:
    """Train every combination of some settings with several seeds. The same call continues an interrupted study.

    Args:
        name: The study's folder, in `train.data_dir`.
        agent: An agent's name, folder or import path.
        populations: In place of `agent`, several that learn in the same worlds in every run.
        vary: The values of each setting to vary, by its full name. It can also have `"agent"`, or a rule such as
            `"rules.NPC_LEVEL_MAX"`.
        seeds: The number of seeds for each combination, counted on from `train.seed`, or a list of seeds.
        jobs: How many runs train at once. By default, as many as the machine allows.
        config: A config file.
        init_from: A policy file, a `Run` or a run's folder, whose weights every run starts from.
        track: `False` keeps the runs out of W&B.
        allow_import: The modules that a task file or a config file may have imported.
        harmless_edit: Why an edit of the tasks or of your code cannot change what is learned. It is recorded, and the
            study then goes on.
        quiet: Hides progress and notices, but not warnings.
        **sections: Sections of `config.yaml`, which hold for all the runs.

    Returns:
        The folder of the runs, which `evaluate`, `summarize` and `report` take.

    Raises:
        UserError: If an argument is bad, or if a run fails. The other runs are finished first.

    Example:
        ```python
        vary = {"train.gamma": [0.9, 0.997]}
        folder = nmmo_lab.study("discount", "swift", vary=vary, seeds=3, train={"total_timesteps": 1e6})
        ```
    """
    # This loads torch, so it is imported only when a study is run.
    from nmmo_lab.experiments.studies.running import run_study

    options = TrainingOptions(
        agent=str(agent) if agent else None,
        populations=[str(population) for population in populations],
        config=Path(config).expanduser() if config else None,
        init_from=latest_policy(policy_file(init_from)) if init_from else None,
        no_track=not track,
        allow_import=allow_import,
        harmless_edit=harmless_edit,
    )
    grid = {key: [with_objects_named(plain(value)) for value in values] for key, values in (vary or {}).items()}
    shared_spec = RunSpec(options, sections)
    plan = plan_study(name, grid, seeds, shared_spec.with_agent)
    exit_code = run_study(plan, jobs)
    if exit_code:
        reraise_signal(exit_code)
    return plan.folder
