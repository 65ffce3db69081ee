"""Train and evaluate agents on Neural MMO 2, or use its engine in a trainer of your own.

docs/reference/python.md lists the public names.

This package wires the others together. Its two fronts are `api/`, the functions that it exports, and `cli/`, the
command line. Both turn what the user gave into a typed request, with `config/`, and hand that to a job in
`workflows/` or `experiments/`. `adapters/` presents the engine to other libraries, and `sync/` copies runs to stores.
`bots/` has what a scripted player or a language model needs in order to read an observation and to act on it.

Example:
    ```python
    import nmmo_lab

    run = nmmo_lab.train("swift", train={"total_timesteps": 1e6})
    lives = nmmo_lab.evaluate(run, "pve", episodes=4)
    print(nmmo_lab.summarize(lives))
    ```
"""

import importlib
from pathlib import Path
from typing import TYPE_CHECKING, Any

from nmmo_lab.own_packages import refuse_names_that_workers_need

refuse_names_that_workers_need()

from nmmo_common.errors import UserError  # noqa: E402

# Everything else is imported when it is first used, so that the command line starts quickly.
if TYPE_CHECKING:
    from nmmo_lab.adapters.parallel import ParallelEnv
    from nmmo_lab.adapters.teams import TeamEnv, Teams
    from nmmo_lab.adapters.vector import VectorEnv
    from nmmo_lab.api.functions import evaluate, report, summarize, train
    from nmmo_lab.api.runs import Run
    from nmmo_lab.bots.describing import describe
    from nmmo_lab.experiments.studies.api import study
    from nmmo_sim.settings import Engine

__all__ = [
    "Run",
    "UserError",
    "describe",
    "evaluate",
    "nmmo_env",
    "parallel_env",
    "puffer_env",
    "report",
    "study",
    "summarize",
    "team_env",
    "train",
    "vector_env",
]

_MODULE_OF_LAZY_NAME = {
    "Run": "nmmo_lab.api.runs",
    "describe": "nmmo_lab.bots.describing",
    "evaluate": "nmmo_lab.api.functions",
    "report": "nmmo_lab.api.functions",
    "study": "nmmo_lab.experiments.studies.api",
    "summarize": "nmmo_lab.api.functions",
    "train": "nmmo_lab.api.functions",
}

# A type checker that saw a module's __getattr__ would let any misspelt name pass.
if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        if name not in _MODULE_OF_LAZY_NAME:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        module = importlib.import_module(_MODULE_OF_LAZY_NAME[name])
        return getattr(module, name)


def __dir__() -> list[str]:
    return __all__


def parallel_env(curriculum: str | Path = "training", engine: "Engine" = "native", **options: Any) -> "ParallelEnv":
    """Return one world as a PettingZoo `ParallelEnv`, which stands in for `nmmo.Env`.

    Args:
        curriculum: The task set or task file from which agents draw their tasks.
        engine: "native" for the compiled engine, or "nmmo" for the real package.
        **options: The `env` settings, such as `game` or `num_agents`, and the environment's own options.

    Example:
        ```python
        env = nmmo_lab.parallel_env(num_agents=16)
        observations, infos = env.reset(seed=1)
        ```
    """
    from nmmo_lab.adapters.parallel import ParallelEnv

    return ParallelEnv(curriculum=curriculum, engine=engine, **options)


def vector_env(num_worlds: int, layout: str = "padded", **options: Any) -> "VectorEnv":
    """Return many worlds that are stepped together and reset by themselves, with arrays in and out.

    Args:
        num_worlds: How many worlds to play at once.
        layout: "padded" for nmmo's observation in arrays with a row for each seat, or "compact" for a `Frame`.
        **options: As for `parallel_env`.

    Example:
        ```python
        env = nmmo_lab.vector_env(4, layout="compact")
        frame, infos = env.reset(seed=1)
        ```
    """
    from nmmo_lab.adapters.vector import VectorEnv

    return VectorEnv(num_worlds, layout, **options)


def team_env(teams: "Teams | None" = None, **options: Any) -> "TeamEnv":
    """Return one world as a PettingZoo `ParallelEnv` whose agents are whole teams.

    Args:
        teams: The size of a team, or {name: agent ids}. Unset, the teams are the game's own.
        **options: As for `parallel_env`.

    Example:
        ```python
        env = nmmo_lab.team_env(game="team_battle")
        observations, infos = env.reset(seed=1)
        ```
    """
    from nmmo_lab.adapters.teams import TeamEnv

    return TeamEnv(teams, **options)


def puffer_env(**options: Any) -> Any:
    """Return `parallel_env` as a `PettingZooPufferEnv`, for PufferLib's vectorizers.

    Args:
        **options: As for `parallel_env`.

    Example:
        ```python
        env = nmmo_lab.puffer_env(num_agents=16)
        ```
    """
    from nmmo_lab.adapters.puffer import emulated

    return emulated(parallel_env(**options))


def nmmo_env(curriculum: str | Path = "training", **env: Any) -> Any:
    """Return a real `nmmo.Env`, with its `realm`, set up for the same game and task vectors as `parallel_env`.

    Args:
        curriculum: The task set or task file from which agents draw their tasks.
        **env: The `env` settings, such as `game` or `num_agents`.

    Example:
        ```python
        env = nmmo_lab.nmmo_env("heldout", num_agents=4)
        observations, infos = env.reset(seed=1)
        ```
    """
    from nmmo_lab.adapters.arena import world_config_and_vectors
    from nmmo_lab.adapters.real import RealEnv

    return RealEnv(*world_config_and_vectors(curriculum, env))
