"""Train swift with some changed settings, and score it on training maps and training tasks alone.

    python benchmarks/tune_swift.py NAME [FLAGS OF train.py ...]

The score is the mean highest progress, in percent, on the hardest training tasks, with each kind counting the same.
"""

import json
import sys
from collections import Counter
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch

from agent_zoo.policy_file import policy_files
from agent_zoo.seating import PlayerLoader
from curriculum_generation.builtin import kind_of
from curriculum_generation.curriculum import load_curriculum
from nmmo_lab.cli import main
from nmmo_sim.engines import make_worlds
from nmmo_sim.game import MAX_AGENTS
from nmmo_sim.settings import EnvSettings
from nmmo_sim.tasks import Task
from nmmo_sim.worlds import EpisodeStart, WorldConfig
from reinforcement_learning.play import play
from reinforcement_learning.statistics import EpisodeStatistics, mean_of_reports

WORLDS = 12
SHOWN = ("max_progress_to_center", "npc_kill_count", "agent_kill_count", "earned_gold", "unique_events")
SHOWN += ("max_combat_level", "max_harvest_skill_ammo", "max_harvest_skill_consum")


class OneEpisodeEach:
    def __init__(self, player: object, worlds: int = WORLDS) -> None:
        self.players, self.owners = {0: player}, np.zeros((worlds, MAX_AGENTS), int)
        self._starts = {world: EpisodeStart(seed=world) for world in range(worlds)}

    def take_seats(self, begun: np.ndarray) -> None:
        pass

    def next_episode(self, world: int) -> EpisodeStart | None:
        return self._starts.pop(world, None)


def hardest(tasks: list[Task]) -> list[Task]:
    """Of the tasks that differ only in their amount, the one with the largest. The smaller are soon mastered."""

    def family(task: Task) -> tuple[object, ...]:
        item_level = task.args.get("level") if "item" in task.args else None
        return task.label, item_level, *(value for value in task.args.values() if isinstance(value, str))

    by_amount = sorted(tasks, key=lambda task: sum(v for v in task.args.values() if not isinstance(v, str)))
    return list({family(task): task for task in by_amount}.values())


def validate(policy: Path) -> dict[str, float]:
    curriculum = load_curriculum("training")
    curriculum = replace(curriculum, tasks=hardest(curriculum.tasks))
    sizes = Counter(map(kind_of, curriculum.tasks))
    tasks = [replace(task, weight=1 / sizes[kind_of(task)]) for task in curriculum.tasks]
    player = PlayerLoader(curriculum, WORLDS * MAX_AGENTS, torch.device("cpu"))(str(policy), 0)
    statistics, reports, by_kind = EpisodeStatistics(WORLDS), [], {kind: [] for kind in sizes}
    with closing(make_worlds(WorldConfig(tasks, EnvSettings(resilient_population=0)), WORLDS)) as worlds:
        for tick in play(worlds, OneEpisodeEach(player)):
            statistics.observe(tick.frame.numpy())
            if len(ended := tick.ended):
                reports.append(statistics.report(ended))
                for task, progress in ended.agents[["task", "max_progress"]].tolist():
                    by_kind[kind_of(tasks[task])].append(progress)
    means = mean_of_reports(reports)
    score = 100 * np.mean([np.mean(progress) for progress in by_kind.values()])
    return {"score": score, "length": means["length"]} | {name: means[f"stats/achieved/{name}"] for name in SHOWN}


def train(agent: str, name: str, flags: list[str]) -> tuple[Path, dict[str, float]]:
    """The last policy, and the last row of metrics."""
    common = ["-a", agent, "-n", name, "--train.data-dir", "runs/tuning", "--train.no-verbose"]
    if failed := main(["train", *common, "--train.total-timesteps", "2e6", *flags]):
        sys.exit(failed)
    run = Path("runs/tuning", name)
    return policy_files(run)[-1], json.loads((run / "metrics.jsonl").read_text().splitlines()[-1])


if __name__ == "__main__":
    name, *flags = sys.argv[1:]
    policy, last = train("swift", name, flags)
    figures = validate(policy) | {"seconds": last["uptime"], "entropy": last["losses/entropy"]}
    print(json.dumps({"name": name, **{key: round(value, 2) for key, value in figures.items()}, "flags": flags}))
