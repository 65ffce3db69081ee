"""Wiring an evaluation together from its flags."""

import argparse
import logging
import os
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from rich.progress import Progress, TextColumn

from agent_zoo.policy_file import policy_files
from agent_zoo.seating import PlayerLoader
from curriculum_generation.curriculum import load_curriculum
from evaluation.match import play_match
from evaluation.results import Results, write_results
from evaluation.settings import WORLDS_AT_ONCE, evaluation_env
from nmmo_lab.config.settings import Settings
from nmmo_sim.engines import make_worlds
from nmmo_sim.errors import UserError
from nmmo_sim.game import MAX_AGENTS
from nmmo_sim.worlds import Rules, derive_seed
from reinforcement_learning.devices import choose_device

log = logging.getLogger(__name__)


def _entrants(folder: Path, yardsticks: list[str]) -> dict[str, str]:
    """Each player's name, and what it is loaded from."""
    files = {path.stem: str(path) for path in policy_files(folder)}
    if clashes := files.keys() & set(yardsticks):
        raise UserError(f"{files[min(clashes)]} has the name of a yardstick. Rename it.")
    entrants = files | {name: name for name in yardsticks}
    if not entrants:
        raise UserError(f"{folder} holds no policy files (*.pt). Copy some from a run, or name a run's folder.")
    if len(entrants) > MAX_AGENTS:
        raise UserError(f"{folder} holds {len(files)} policies, and there are {MAX_AGENTS} seats. Move some away.")
    if not os.access(folder, os.W_OK):
        raise UserError(f"The results cannot be written to {folder}. Copy the policies to a folder of yours.")
    return entrants


@contextmanager
def _progress_bar(title: str, total: int) -> Iterator[Callable[[int], None]]:
    """Away from a terminal, a line for each tenth."""
    bar = Progress(TextColumn("{task.description}", markup=False), *Progress.get_default_columns()[1:])
    task = bar.add_task(title, total=total)

    def advance_with_lines(count: int) -> None:
        before = bar.tasks[0].percentage
        bar.advance(task, count)
        if bar.tasks[0].percentage // 10 > before // 10:
            print(f"{title}: {bar.tasks[0].percentage:.0f}%", flush=True)

    if not bar.console.is_terminal:
        yield advance_with_lines
        return
    with bar:
        yield lambda count: bar.advance(task, count)


def run_evaluation(options: argparse.Namespace, settings: Settings) -> None:
    curriculum, episodes = load_curriculum(options.task_file), options.num_episode
    entrants = _entrants(options.policy_dir, options.yardstick)
    matches = [list(entrants)] if options.mode == "pvp" else [[name] for name in entrants]
    rules = Rules(curriculum.tasks, evaluation_env(options.mode), evaluation_maps=True)
    num_worlds = min(WORLDS_AT_ONCE, episodes)
    load = PlayerLoader(curriculum, num_worlds * MAX_AGENTS, choose_device(settings.train.device), options.agent)
    for source in entrants.values():  # a bad file is found before any play
        load(source, 0)

    with closing(make_worlds(rules, num_worlds, settings.run.engine, settings.run.vectorization)) as worlds:
        for seed in range(options.seed, options.seed + options.repeat):
            results: Results = {}
            with _progress_bar(
                f"{options.mode} seed {seed}", len(matches) * episodes * rules.env.num_agents
            ) as advance:
                for names in matches:
                    players = {name: load(entrants[name], derive_seed(seed, i, 0)) for i, name in enumerate(names)}
                    results |= play_match(players, worlds, num_worlds, rules, episodes, seed, advance)
            path = options.policy_dir / f"{options.save_file_prefix}_{seed}.json"
            write_results(path, results)
            log.info("Wrote %s.", path)
