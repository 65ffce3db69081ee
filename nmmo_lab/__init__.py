"""The command line, and adapters for other people's trainers."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from nmmo_lab.pettingzoo_env import ParallelEnv
    from nmmo_sim.settings import Engine


def parallel_env(
    curriculum: str | Path = "training", engine: "Engine" = "native", *, seed: int | None = None, **env: Any
) -> "ParallelEnv":
    """A PettingZoo ParallelEnv that stands in for `nmmo.Env`. `env` are the `env` settings."""
    from nmmo_lab.pettingzoo_env import ParallelEnv  # here, so that the command line starts quickly

    return ParallelEnv(curriculum, engine, seed, env)
