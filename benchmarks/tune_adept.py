"""Train adept with some changed settings, and score it on training maps and training tasks alone.

    python benchmarks/tune_adept.py NAME [FLAGS OF train.py ...]
    python benchmarks/tune_adept.py POLICY.pt      # only score it, and show each task

The score is the mean highest progress, in percent, on the set `long_tasks`, with its six categories counting the same.
"""

import json
import sys
from contextlib import closing
from pathlib import Path

import polars as pl
import torch
from tune_swift import OneEpisodeEach, train

from agent_zoo.seating import PlayerLoader
from curriculum_generation.curriculum import load_curriculum
from nmmo_sim.engines import make_worlds
from nmmo_sim.game import MAX_AGENTS
from nmmo_sim.settings import EnvSettings
from nmmo_sim.worlds import WorldConfig
from reinforcement_learning.play import play

WORLDS = 12


def lives_of(policy: Path) -> pl.DataFrame:
    curriculum, lives = load_curriculum("long_tasks"), []
    player = PlayerLoader(curriculum, WORLDS * MAX_AGENTS, torch.device("cpu"))(str(policy), 0)
    with closing(make_worlds(WorldConfig(curriculum.tasks, EnvSettings(resilient_population=0)), WORLDS)) as worlds:
        for tick in play(worlds, OneEpisodeEach(player, WORLDS)):
            for task, progress, ticks in tick.ended.agents[["task", "max_progress", "tick"]].tolist():
                lives.append((curriculum.tasks[task].category, curriculum.tasks[task].name, 100 * progress, ticks))
    return pl.DataFrame(lives, ["category", "task", "progress", "length"], orient="row")


def figures_of(lives: pl.DataFrame) -> dict[str, float]:
    by_category = dict(lives.group_by("category").agg(pl.mean("progress")).sort("category").iter_rows())
    figures = {"score": sum(by_category.values()) / len(by_category), **by_category, "length": lives["length"].mean()}
    return {name: round(value, 1) for name, value in figures.items()}


if __name__ == "__main__":
    name, *flags = sys.argv[1:]
    if name.endswith(".pt"):
        lives = lives_of(Path(name))
        by_task = lives.group_by("category", "task").agg(pl.mean("progress", "length").round(), pl.len())
        print(by_task.sort("category", "task").write_csv(separator="\t"), figures_of(lives), sep="")
    else:
        policy, last = train("adept", name, flags)
        figures = figures_of(lives_of(policy)) | {"seconds": round(last["uptime"])}
        print(json.dumps({"name": name, **figures, "flags": flags}))
