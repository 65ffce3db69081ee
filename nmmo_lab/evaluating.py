"""Wiring an evaluation together from its flags."""

import argparse
import logging
import os
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager

from rich.progress import Progress, TextColumn

from agent_zoo.policy_file import policy_files
from agent_zoo.seating import seat_policy_file
from agent_zoo.yardsticks import Yardstick
from curriculum_generation.curriculum import Curriculum, load_curriculum
from evaluation.match import play_match
from evaluation.results import Results, write_results
from evaluation.settings import WORLDS_AT_ONCE, evaluation_env
from nmmo_lab.config.settings import Settings
from nmmo_sim.engines import make_worlds
from nmmo_sim.errors import UserError
from nmmo_sim.game import MAX_AGENTS
from nmmo_sim.worlds import Rules, derive_seed
from reinforcement_learning.devices import choose_device
from reinforcement_learning.play import Player

log = logging.getLogger(__name__)


def _players(options: argparse.Namespace, settings: Settings, curriculum: Curriculum, seed: int) -> dict[str, Player]:
    folder, device = options.policy_dir, choose_device(settings.train.device)
    files = {path.stem: path for path in policy_files(folder)}
    names = [*files, *dict.fromkeys(options.yardstick)]
    if not names:
        raise UserError(f"{folder} holds no policy files (*.pt). Copy some from a run, or name a run's folder.")
    if len(names) > MAX_AGENTS:
        raise UserError(f"{folder} holds {len(files)} policies, and there are {MAX_AGENTS} seats. Move some away.")
    if clashes := files.keys() & set(options.yardstick):
        raise UserError(f"{files[min(clashes)]} has the name of a yardstick. Rename it.")
    players: dict[str, Player] = {}
    for index, name in enumerate(names):
        # Alone, a policy scores the same whatever else is in the folder.
        own_seed = derive_seed(seed, index if options.mode == "pvp" else 0, 0)
        if name in files:
            seats = WORLDS_AT_ONCE * MAX_AGENTS
            players[name] = seat_policy_file(files[name], curriculum, seats, own_seed, device, options.agent)
        else:
            players[name] = Yardstick(name, own_seed)
    return players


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
    rules = Rules(curriculum.tasks, evaluation_env(options.mode), evaluation_maps=True)
    num_worlds = min(WORLDS_AT_ONCE, episodes)
    for seed in range(options.seed, options.seed + options.repeat):
        players = _players(options, settings, curriculum, seed)
        if not os.access(options.policy_dir, os.W_OK):
            raise UserError(
                f"The results cannot be written to {options.policy_dir}. Copy the policies to a folder of yours."
            )
        matches = [players] if options.mode == "pvp" else [{name: player} for name, player in players.items()]
        results: Results = {}
        with (
            closing(make_worlds(rules, num_worlds, settings.run.engine, settings.run.vectorization)) as worlds,
            _progress_bar(f"{options.mode} seed {seed}", len(matches) * episodes * rules.env.num_agents) as advance,
        ):
            for match in matches:
                results |= play_match(match, worlds, num_worlds, rules, episodes, seed, advance)
        path = options.policy_dir / f"{options.save_file_prefix}_{seed}.json"
        write_results(path, results)
        log.info("Wrote %s.", path)
