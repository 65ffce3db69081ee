"""A study as one call."""

import signal
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from nmmo_common.errors import UserError
from nmmo_lab.arguments import flag_words
from nmmo_lab.config.flags import as_flags
from nmmo_lab.studies.plan import plan_study


def study(
    name: str,
    agent: str | Path | None = None,
    *,
    vary: Mapping[str, Sequence[Any]] | None = None,
    seeds: int | Sequence[int] = 3,
    jobs: int | None = None,
    config: str | Path | None = None,
    init_from: str | Path | None = None,
    track: bool = True,
    allow_import: Sequence[str] = (),
    **sections: Mapping[str, Any],
) -> Path:
    """Train every combination of the values in `vary` with each seed, or continue that. Returns the folder of the runs.

    `vary` is as in `{"train.gamma": [0.99, 0.997]}`, and can also have `"agent"`. `seeds` is their number, or a list.
    `jobs` runs train at once; by default, as many as the machine allows. `sections` are those of config.yaml, as in
    `train={"total_timesteps": 1e6}`, and hold for all runs. Raises `UserError` for bad input, and if a run fails.
    """
    from nmmo_lab.studies.running import run_study

    if jobs is not None and jobs < 1:
        raise UserError(f"`jobs` is {jobs}, and should be 1 or more.")
    options = [("--agent", agent), ("--config", config), ("--init-from", init_from)]
    options += [("--allow-import", module) for module in allow_import]
    fixed = [word for flag, value in options if value is not None for word in flag_words(flag, value)]
    for section, values in sections.items():
        if not isinstance(values, Mapping):
            raise UserError(
                f"`{section}` is not an argument. A setting goes in its section, as in env={{'num_maps': 4}}."
            )
        fixed += as_flags({f"{section}.{key}": value for key, value in values.items()})
    plan = plan_study(name, vary or {}, seeds, fixed + ["--no-track"] * (not track))
    if stopped := run_study(plan, jobs):  # the signal was held back until the runs were saved
        signal.raise_signal(stopped - 128)
        raise SystemExit(stopped)
    return plan.folder
