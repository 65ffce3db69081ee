"""Our tasks as nmmo TaskSpecs, evaluated by nmmo's own predicates."""

import functools
import operator
from typing import Any

from nmmo_sim.reference.package import base_predicates, group, item, material, skill, task_spec, team_helper
from nmmo_sim.tasks import Clip, Goal, Predicate, Product, Sum, Task, Threshold

_CLASSES_IN = {"item": item, "skill": skill, "combat_style": skill, "tile_type": material}


def _arguments(predicate: Predicate) -> dict[str, Any]:
    return {
        key: getattr(_CLASSES_IN[key], value) if key in _CLASSES_IN else value for key, value in predicate.args.items()
    }


@functools.cache
def _teams_of_one(num_agents: int) -> Any:
    return team_helper.TeamHelper({agent: [agent] for agent in range(1, num_agents + 1)})


def _call(predicate: Predicate, gs: Any, subject: Any) -> float:
    """What nmmo does for a whole task, for a predicate that is part of one."""
    arguments = _arguments(predicate)
    for key in [key for key in arguments if key.startswith("target")]:
        arguments[key] = _teams_of_one(gs.config.PLAYER_N).get_target_agent(int(subject), arguments[key])
    function = getattr(base_predicates, predicate.name)
    if predicate.name not in ("AllDead", "StayAlive") or "target" not in arguments:
        return float(function(gs, subject, **arguments))
    targets = group.Group(arguments.pop("target"))
    targets.update(gs)
    value = float(function(gs, targets, **arguments))
    # A group's view keeps the game state in nmmo's caches for ever. Its own way to drop the view
    # would also empty the state, which other tasks still need.
    targets._sd = None
    return value


def _evaluate(goal: Goal, gs: Any, subject: Any) -> float:
    match goal:
        case Predicate():
            return _call(goal, gs, subject)
        case Sum(parts):  # not `sum`, which rounds differently from Python 3.12
            return functools.reduce(operator.add, (_evaluate(part, gs, subject) for part in parts), 0.0)
        case Product(parts):
            return functools.reduce(operator.mul, (_evaluate(part, gs, subject) for part in parts), 1.0)
        case Threshold(part, level):
            return float(_evaluate(part, gs, subject) >= level)
        case Clip(part, low, high):
            return max(min(_evaluate(part, gs, subject), high), low)
    return goal


def to_task_spec(task: Task) -> Any:
    if isinstance(task.goal, Predicate):
        function = getattr(base_predicates, task.goal.name)
        return task_spec.TaskSpec(function, _arguments(task.goal), sampling_weight=task.weight)

    def composite(gs: Any, subject: Any, **_named_arguments: Any) -> float:
        return _evaluate(task.goal, gs, subject)

    composite.__name__ = task.label
    return task_spec.TaskSpec(composite, dict(task.args), sampling_weight=task.weight)
