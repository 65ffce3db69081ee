"""Our tasks as nmmo TaskSpecs, evaluated by nmmo's own predicates."""

import copy
from collections.abc import Callable
from types import CodeType
from typing import Any

from nmmo_common.errors import UserError
from nmmo_sim.reference.package import base_predicates, item, material, skill, task_spec
from nmmo_sim.tasks.definition import ArrayPredicate, Clip, Goal, NmmoSpec, Predicate, Product, Sum, Task, Threshold
from nmmo_sim.tasks.task_modules import tasks_listed_in

# nmmo takes these arguments as classes, which it keeps in these modules.
_MODULE_OF_ARGUMENT = {"item": item, "skill": skill, "combat_style": skill, "tile_type": material}


def to_task_spec(task: Task) -> Any:
    """Return a task as an nmmo `TaskSpec`, under the same name."""
    goal = task.goal
    if isinstance(goal, NmmoSpec):
        spec = copy.copy(tasks_listed_in(goal.source)[goal.index])
        spec.name = task.name  # Ours may be longer than nmmo's own, to tell it from a namesake.
        return spec
    if isinstance(goal, ArrayPredicate):
        raise UserError(f"{task.name} has a predicate over arrays, which nmmo alone cannot run. Leave the task out.")

    for_teams = task.reward_to == "team"
    fails_in_nmmo = for_teams and task.label == "ProgressTowardCenter"
    if isinstance(goal, Predicate) and task.is_plain and not fails_in_nmmo:
        function = getattr(base_predicates, goal.name)
        arguments = _nmmo_arguments(goal)
        return task_spec.TaskSpec(function, arguments, sampling_weight=task.weight, reward_to=task.reward_to)

    function = _composite_predicate(_as_tuples(goal), for_teams)
    function.__name__ = task.label
    # The task's arguments only make its name. They are not passed, since nmmo takes any named target* for an agent.
    spec = task_spec.TaskSpec(function, {}, sampling_weight=task.weight, reward_to=task.reward_to)
    spec.name = task.name
    return spec


def _nmmo_arguments(predicate: Predicate) -> dict[str, Any]:
    """Return a predicate's arguments with nmmo's class in place of each name of an item, a skill or a material."""
    return {
        key: getattr(_MODULE_OF_ARGUMENT[key], value) if key in _MODULE_OF_ARGUMENT else value
        for key, value in predicate.args.items()
    }


def _as_tuples(goal: Goal) -> tuple[Any, ...]:
    """Return a goal as nested tuples, each of which starts with its kind. They can be pickled without our classes."""
    match goal:
        case Predicate(name):
            return "predicate", name, _nmmo_arguments(goal)
        case Sum(parts):
            return "sum", *map(_as_tuples, parts)
        case Product(parts):
            return "product", *map(_as_tuples, parts)
        case Threshold(part, level):
            return "threshold", _as_tuples(part), level
        case Clip(part, low, high):
            return "clip", _as_tuples(part), low, high
    return "constant", goal


def _composite_predicate(tree: tuple[Any, ...], for_teams: bool) -> Callable[..., float]:
    """Return an nmmo predicate that evaluates a goal from `_as_tuples`.

    Its steps are nested in it and use nothing of this package, so that an exported task file needs only nmmo. They have
    no annotations, which would be pickled too.
    """

    def composite(gs, subject, **_named_arguments):  # type: ignore[no-untyped-def]  # noqa: ANN001, ANN003, ANN202
        import nmmo

        def ids_of(target):  # type: ignore[no-untyped-def]  # noqa: ANN001, ANN202
            """Return the agents that a name such as "left_team" stands for."""
            teams_of_one = {agent: [agent] for agent in range(1, gs.config.PLAYER_N + 1)}
            teams = nmmo.lib.team_helper.TeamHelper(gs.config.TEAMS if for_teams else teams_of_one)
            own_team, _ = teams.team_and_position_for_agent[subject.agents[0]]
            return teams.get_target_agent(own_team, target)

        def call_predicate(name, given):  # type: ignore[no-untyped-def]  # noqa: ANN001, ANN202
            predicates = nmmo.task.base_predicates
            function = getattr(predicates, name)
            arguments = {key: ids_of(value) if key.startswith("target") else value for key, value in given.items()}
            if name == "ProgressTowardCenter" and for_teams:
                # nmmo's own raises an error for a team. This gives the progress of the member that is nearest.
                middle = gs.config.MAP_SIZE // 2
                return float(predicates.SeizeTile(gs, subject, middle, middle, 1, progress_bonus=1))
            if name not in ("AllDead", "StayAlive") or "target" not in arguments:
                return float(function(gs, subject, **arguments))

            # These two take their target as their subject.
            targets = nmmo.task.group.Group(arguments.pop("target"))
            targets.update(gs)
            value = float(function(gs, targets, **arguments))
            # A group's view keeps the game state in nmmo's caches for ever. Its own way to drop the view
            # would also empty the state, which other tasks still need.
            targets._sd = None
            return value

        # The terms are evaluated on a stack, each after its parts. Recursion would keep `gs` in a reference cycle.
        unvisited = [tree]
        terms = []
        while unvisited:
            term = unvisited.pop()
            terms.append(term)
            unvisited += [part for part in term[1:] if isinstance(part, tuple)]

        stack = []
        for kind, *operands in reversed(terms):
            if kind == "constant":
                [value] = operands
            elif kind == "predicate":
                value = call_predicate(*operands)
            elif kind == "threshold":
                _, level = operands
                value = float(stack.pop() >= level)
            elif kind == "clip":
                _, low, high = operands
                value = max(min(stack.pop(), high), low)
            else:
                first_part = len(stack) - len(operands)
                value = 0.0 if kind == "sum" else 1.0
                # The built-in `sum` will not do, because it rounds differently from Python 3.12 on.
                for part in stack[first_part:]:
                    value = value + part if kind == "sum" else value * part
                del stack[first_part:]
            stack.append(value)
        return stack[0]

    composite.__code__ = _without_file_name(composite.__code__)
    return composite


def _without_file_name(code: CodeType) -> CodeType:
    """Return code that names no file, so that an exported task does not say where this package is installed."""
    constants = tuple(_without_file_name(part) if isinstance(part, CodeType) else part for part in code.co_consts)
    return code.replace(co_filename="<composite task>", co_consts=constants)
