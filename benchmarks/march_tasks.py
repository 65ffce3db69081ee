"""Write a task file in which more agents march to the centre, as in the shipped adept's later stages of training.

    python benchmarks/march_tasks.py long_tasks 40 35 crowd.yaml

The tasks are those of a built-in set, and only their weights change. The two numbers are the percentages of the weight
that go to exploring, and to equipping an item below level 4, which makes an agent an escort. The other tasks share the
rest. Within each of the three groups, the weights keep their proportions.
"""

import argparse
import json
from collections import defaultdict
from pathlib import Path

from curriculum_generation.builtin import BUILTIN_SETS
from nmmo_sim.tasks.definition import Task


def role_of(task: Task) -> str:
    if task.label == "OccupyTile" or task.args.get("event") == "GO_FARTHEST":
        return "explorer"
    if task.label == "EquipItem" and task.args["level"] < 4:
        return "escort"
    return "other"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("task_set", choices=["long_tasks", "training_broad"])
    parser.add_argument("explorers", type=float)
    parser.add_argument("escorts", type=float)
    parser.add_argument("file", type=Path)
    options = parser.parse_args()

    tasks = list(BUILTIN_SETS[options.task_set]())
    old_total: dict[str, float] = defaultdict(float)
    for task in tasks:
        old_total[role_of(task)] += task.weight
    others = 100 - options.explorers - options.escorts
    new_total = {"explorer": options.explorers, "escort": options.escorts, "other": others}

    entries = []
    for task in tasks:
        weight = task.weight * new_total[role_of(task)] / old_total[role_of(task)]
        entries.append({"predicate": task.label, "args": dict(task.args), "weight": weight, "category": task.category})
    options.file.write_text(json.dumps(entries), encoding="utf-8")  # JSON is also YAML.


if __name__ == "__main__":
    main()
