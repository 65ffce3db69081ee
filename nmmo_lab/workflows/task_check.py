"""What `nmmo-lab tasks check` does: choose the settings under which tasks are judged, and report the bad ones."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any

from curriculum_generation.builtin import BUILTIN_SETS
from curriculum_generation.checking import CHECK_TICKS, GAME_FOR, check_tasks
from curriculum_generation.curriculum import load_curriculum
from nmmo_common.errors import UserError
from nmmo_lab.config.validation import validate
from nmmo_sim.settings import Engine, EnvSettings
from nmmo_sim.tasks.definition import Task


def check_task_source(source: str, allow_import: Collection[str], engine: Engine, env: Mapping[str, Any]) -> None:
    """Check a task set or a task file, and raise one `UserError` that names all that its author can put right.

    `env` has the settings that differ from those of training, as the user gave them.
    """
    problems: list[str] = []
    tasks = load_curriculum(source, allow_import, problems.append).tasks
    if not tasks and len(problems) > 1:
        problems.pop()  # The last one only says that no task is left.
    reasons = check_tasks(tasks, engine, _settings_by_kind(tasks, env))

    # Upstream's training set has a trivial task, which is kept so that results can be compared with upstream's.
    builtin_names = _builtin_names([task for task in tasks if task.name in reasons])
    for name, reason in reasons.items():
        if name in builtin_names and not env:
            print(f"{name}, of a built-in set: {reason}")
        else:
            problems.append(f"{name}: {reason}")
    if problems:
        raise UserError("\n  ".join([f"{source} has {len(problems)} to put right:", *problems]))
    which = "The other" if reasons else "All"
    print(f"{which} {len(tasks) - len(reasons):,} tasks are sound, and each was played for {CHECK_TICKS} ticks.")


def _settings_by_kind(tasks: Sequence[Task], env: Mapping[str, Any]) -> dict[str, EnvSettings]:
    """Return the settings of the game that draws each kind of task that there is: for agents, or for teams."""
    kinds = dict.fromkeys(task.reward_to for task in tasks)
    settings = {}
    for kind in kinds:
        values = {"game": GAME_FOR[kind], **env}
        if kind == "agent" and "team" in kinds:
            values.pop("team_size", None)
        settings[kind] = validate(EnvSettings, "env", values)
    return settings


def _builtin_names(tasks: Sequence[Task]) -> set[str]:
    """Return the names of those tasks that a built-in set has, with just the same weight."""
    builtin = [task for make_set in BUILTIN_SETS.values() for task in make_set()] if tasks else []
    return {task.name for task in tasks if task in builtin}
