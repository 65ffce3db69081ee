"""The metrics of a run of several populations, whose line for an update holds every population's under a prefix."""

from collections import defaultdict
from collections.abc import Mapping
from typing import Any

_PREFIX = "populations/"


def of_population(population: str, metrics: Mapping[str, Any]) -> dict[str, Any]:
    """Return a population's metrics under the names that they have in the run's, such as "populations/swift/return"."""
    return {f"{_PREFIX}{population}/{name}": value for name, value in metrics.items()}


def population_lines(metrics: Mapping[str, Any]) -> dict[str, dict[str, Any]]:
    """Return the line for each population's own log, from the run's line. A run of one policy has none."""
    own_metrics: dict[str, dict[str, Any]] = defaultdict(dict)
    for full_name, value in metrics.items():
        if full_name.startswith(_PREFIX):
            population, _, name = full_name.removeprefix(_PREFIX).partition("/")
            own_metrics[population][name] = value
    return {population: _shared_part(metrics) | own for population, own in own_metrics.items()}


def _shared_part(metrics: Mapping[str, Any]) -> dict[str, Any]:
    return {
        "update": metrics["update"],
        "run_step": metrics["agent_step"],
        "world_tick": metrics["world_tick"],
        "uptime": metrics["uptime"],
    }
