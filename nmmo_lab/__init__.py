"""The command line, and adapters for other people's trainers. docs/integrations.md lists their options."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

# Each function imports what it needs, so that the command line starts quickly.
if TYPE_CHECKING:
    from nmmo_lab.adapters.parallel import ParallelEnv
    from nmmo_lab.adapters.teams import TeamEnv, Teams
    from nmmo_lab.adapters.vector import VectorEnv
    from nmmo_lab.studies.api import study as study
    from nmmo_sim.settings import Engine
else:

    def __getattr__(name: str) -> Any:
        if name != "study":
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        from nmmo_lab.studies.api import study

        return study


def parallel_env(curriculum: str | Path = "training", engine: "Engine" = "native", **options: Any) -> "ParallelEnv":
    """A PettingZoo ParallelEnv that stands in for `nmmo.Env`. `options` include the `env` settings."""
    from nmmo_lab.adapters.parallel import ParallelEnv

    return ParallelEnv(curriculum=curriculum, engine=engine, **options)


def vector_env(num_worlds: int, layout: str = "padded", **options: Any) -> "VectorEnv":
    """Many worlds that reset by themselves, with arrays in and out."""
    from nmmo_lab.adapters.vector import VectorEnv

    return VectorEnv(num_worlds, layout, **options)


def team_env(teams: "Teams", **options: Any) -> "TeamEnv":
    """A PettingZoo ParallelEnv whose agents are teams: of this size, or {name: agent ids}."""
    from nmmo_lab.adapters.teams import TeamEnv

    return TeamEnv(teams, **options)


def puffer_env(**options: Any) -> Any:
    """`parallel_env` as a PettingZooPufferEnv, for PufferLib's vectorizers."""
    from nmmo_lab.adapters.puffer import emulated

    return emulated(parallel_env(**options))


def nmmo_env(curriculum: str | Path = "training", **env: Any) -> Any:
    """A real `nmmo.Env`, with its `realm`, set up for the same game and task vectors."""
    from nmmo_lab.adapters.arena import rules_and_vectors
    from nmmo_sim.reference.env import Env

    return Env(*rules_and_vectors(curriculum, env))
