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


def nmmo_env(curriculum: str | Path = "training", **env: Any) -> Any:
    """A real `nmmo.Env`, with its `realm`, set up for the same game and task vectors."""
    from nmmo_lab.pettingzoo_env import rules_and_vectors
    from nmmo_sim.reference.env import Env

    return Env(*rules_and_vectors(curriculum, env))
