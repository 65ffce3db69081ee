"""Our tasks as nmmo TaskSpecs, evaluated by nmmo's own predicates."""

import copy
from collections.abc import Callable
from types import CodeType
from typing import Any

from nmmo_common.errors import UserError
from nmmo_sim.reference.package import base_predicates, item, material, skill, task_spec
from nmmo_sim.tasks.definition import ArrayPredicate, Clip, Goal, NmmoSpec, Predicate, Product, Sum, Task, Threshold
from nmmo_sim.tasks.task_modules import tasks_listed_in

_CLASSES_IN = {"item": item, "skill": skill, "combat_style": skill, "tile_type": material}


def _arguments(predicate: Predicate) -> dict[str, Any]:
    return {
        key: getattr(_CLASSES_IN[key], value) if key in _CLASSES_IN else value for key, value in predicate.args.items()
    }


def _tree(goal: Goal) -> tuple[Any, ...]:
    match goal:
        case Predicate(name):
            return "predicate", name, _arguments(goal)
        case Sum(parts) | Product(parts):
            return type(goal).__name__.lower(), *map(_tree, parts)
        case Threshold(part, level):
            return "threshold", _tree(part), level
        case Clip(part, low, high):
            return "clip", _tree(part), low, high
    return "constant", goal


def _without_path(code: CodeType) -> CodeType:
    """An exported file should not say where this package is installed."""
    constants = tuple(_without_path(part) if isinstance(part, CodeType) else part for part in code.co_consts)
    return code.replace(co_filename="<composite task>", co_consts=constants)


def _composite(tree: tuple[Any, ...], for_teams: bool) -> Callable[..., float]:
    """It uses nothing of this package, so that an exported task file needs only nmmo."""

    def composite(gs, subject, **_named_arguments):  # type: ignore[no-untyped-def]  # noqa: ANN001, ANN003, ANN202
        import nmmo

        def call(name, given):  # type: ignore[no-untyped-def]  # noqa: ANN001, ANN202
            arguments, function = dict(given), getattr(nmmo.task.base_predicates, name)
            for key in [key for key in given if key.startswith("target")]:
                alone = {i: [i] for i in range(1, gs.config.PLAYER_N + 1)}
                teams = nmmo.lib.team_helper.TeamHelper(gs.config.TEAMS if for_teams else alone)
                own, _ = teams.team_and_position_for_agent[subject.agents[0]]
                arguments[key] = teams.get_target_agent(own, given[key])
            if name == "ProgressTowardCenter" and for_teams:  # nmmo's raises for a team, so its nearest member counts
                middle = gs.config.MAP_SIZE // 2
                return float(nmmo.task.base_predicates.SeizeTile(gs, subject, middle, middle, 1, progress_bonus=1))
            if name not in ("AllDead", "StayAlive") or "target" not in arguments:
                return float(function(gs, subject, **arguments))
            targets = nmmo.task.group.Group(arguments.pop("target"))
            targets.update(gs)
            value = float(function(gs, targets, **arguments))
            # A group's view keeps the game state in nmmo's caches for ever. Its own way to drop the view
            # would also empty the state, which other tasks still need.
            targets._sd = None
            return value

        # In postfix order, without recursion: a function that calls itself would keep `gs` in a cycle.
        waiting, ordered, stack = [tree], [], []
        while waiting:
            ordered.append(node := waiting.pop())
            waiting += [part for part in node[1:] if isinstance(part, tuple)]
        for kind, *rest in reversed(ordered):
            if kind in ("sum", "product"):
                value = float(kind == "product")
                for part in stack[len(stack) - len(rest) :]:  # not `sum`, which rounds differently from Python 3.12
                    value = value + part if kind == "sum" else value * part
                del stack[len(stack) - len(rest) :]
            elif kind == "threshold":
                value = float(stack.pop() >= rest[1])
            elif kind == "clip":
                value = max(min(stack.pop(), rest[2]), rest[1])
            else:
                value = call(*rest) if kind == "predicate" else rest[0]
            stack.append(value)
        return stack[0]

    composite.__code__ = _without_path(composite.__code__)
    return composite


def to_task_spec(task: Task) -> Any:
    if isinstance(task.goal, NmmoSpec):
        listed = copy.copy(tasks_listed_in(task.goal.source)[task.goal.index])
        listed.name = task.name  # which may say more than nmmo's own
        return listed
    if isinstance(task.goal, ArrayPredicate):
        raise UserError(f"{task.name} has a predicate over arrays, which nmmo alone cannot run. Leave the task out.")
    for_teams, common = task.reward_to == "team", {"sampling_weight": task.weight, "reward_to": task.reward_to}
    if isinstance(task.goal, Predicate) and task.is_plain and not (for_teams and task.label == "ProgressTowardCenter"):
        function = getattr(base_predicates, task.goal.name)
        return task_spec.TaskSpec(function, _arguments(task.goal), **common)
    function = _composite(_tree(task.goal), for_teams)
    function.__name__ = task.label
    # nmmo would take an argument named target* for an agent, so these only give the task its name.
    spec = task_spec.TaskSpec(function, {}, **common)
    spec.name = task.name
    return spec
