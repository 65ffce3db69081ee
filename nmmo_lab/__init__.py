"""Train and evaluate agents on Neural MMO 2, or use its engine in a trainer of your own. See docs/python.md."""

import importlib
from pathlib import Path
from typing import TYPE_CHECKING, Any

from nmmo_common.errors import UserError

# All else is imported when it is first used, so that the command line starts quickly.
if TYPE_CHECKING:
    from nmmo_lab.adapters.parallel import ParallelEnv
    from nmmo_lab.adapters.teams import TeamEnv, Teams
    from nmmo_lab.adapters.vector import VectorEnv
    from nmmo_lab.api.functions import Run, evaluate, report, summarize, train
    from nmmo_lab.experiments.studies.api import study
    from nmmo_sim.settings import Engine

__all__ = [
    "Run",
    "UserError",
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

if not TYPE_CHECKING:  # or a type checker would let any misspelt name pass

    def __getattr__(name: str) -> Any:
        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(
            importlib.import_module(
                "nmmo_lab.experiments.studies.api" if name == "study" else "nmmo_lab.api.functions"
            ),
            name,
        )


def __dir__() -> list[str]:
    return __all__


def parallel_env(curriculum: str | Path = "training", engine: "Engine" = "native", **options: Any) -> "ParallelEnv":
    """A PettingZoo ParallelEnv that stands in for `nmmo.Env`. `options` take the `env` settings, such as `game`."""
    from nmmo_lab.adapters.parallel import ParallelEnv

    return ParallelEnv(curriculum=curriculum, engine=engine, **options)


def vector_env(num_worlds: int, layout: str = "padded", **options: Any) -> "VectorEnv":
    """Many worlds that reset by themselves, with arrays in and out."""
    from nmmo_lab.adapters.vector import VectorEnv

    return VectorEnv(num_worlds, layout, **options)


def team_env(teams: "Teams | None" = None, **options: Any) -> "TeamEnv":
    """A PettingZoo ParallelEnv whose agents are teams: the game's own, of this size, or {name: agent ids}."""
    from nmmo_lab.adapters.teams import TeamEnv

    return TeamEnv(teams, **options)


def puffer_env(**options: Any) -> Any:
    """`parallel_env` as a PettingZooPufferEnv, for PufferLib's vectorizers."""
    from nmmo_lab.adapters.puffer import emulated

    return emulated(parallel_env(**options))


def nmmo_env(curriculum: str | Path = "training", **env: Any) -> Any:
    """A real `nmmo.Env`, with its `realm`, set up for the same game and task vectors."""
    from nmmo_lab.adapters.arena import world_config_and_vectors
    from nmmo_lab.adapters.real import RealEnv

    return RealEnv(*world_config_and_vectors(curriculum, env))
