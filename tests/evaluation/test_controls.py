"""The control that shows agents wrong tasks, and the check for tasks that a map makes impossible."""

import re
from collections import defaultdict
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl

from agent_zoo.core.players.yardsticks import Yardstick
from agent_zoo.core.policies.policy_file import save_policy
from evaluation.formats.episode_files import read_episodes
from evaluation.match import Match
from evaluation.protocol.impossible_tasks import reachable
from evaluation.protocol.wrong_tasks import WrongTasks
from nmmo_common.compute.tensors import CPU
from nmmo_sim.game import Material
from nmmo_sim.vector.engines import make_worlds
from tests.evaluation.support import env_flags, play_ticks, play_to_the_end
from tests.helpers import HELDOUT, make_policy, make_world_config
from tests.support.results import around, table, write_match

SMALL_GAME = env_flags({"num_agents": 16, "num_npcs": 8, "max_episode_length": 8})


class Witness(Yardstick):
    """A random player that remembers every task that each seat was shown."""

    def __init__(self):
        super().__init__("random", 0)
        self.tasks_shown = defaultdict(set)

    def act(self, frame):
        for seat, task in zip(frame.seats.tolist(), frame.agents["task"].tolist(), strict=True):
            self.tasks_shown[seat].add(task)
        return super().act(frame)


def test_each_life_is_shown_one_other_task_even_across_a_save_and_is_scored_on_its_own():
    in_play = (0, 2, 3)
    tasks = [replace(task, weight=1 if index in in_play else 0) for index, task in enumerate(HELDOUT.tasks[:4])]
    witness = Witness()
    with closing(make_worlds(make_world_config(tasks=tasks, num_npcs=0, max_episode_length=4), 1)) as worlds:

        def new_match(player, is_control):
            wrong_tasks = WrongTasks(tasks, num_worlds=1, seed=5, sim_device=CPU) if is_control else None
            return Match([player], worlds, num_worlds=1, num_agents=128, episodes=1, seed=5, wrong_tasks=wrong_tasks)

        true_lives = play_to_the_end(new_match(Witness(), is_control=False))
        interrupted = new_match(witness, is_control=True)
        play_ticks(interrupted, 2)
        continued = new_match(witness, is_control=True)
        continued.load_state_dict(interrupted.state_dict())
        control_lives = play_to_the_end(continued)

    np.testing.assert_array_equal(control_lives, true_lives)
    assert {len(shown) for shown in witness.tasks_shown.values()} == {1}
    pairs = {(own, *witness.tasks_shown[agent - 1]) for own, agent in true_lives[["task", "seat"]].tolist()}
    assert pairs == {(own, shown) for own in in_play for shown in in_play if shown != own}


def test_a_control_has_files_of_its_own_and_is_never_averaged_with_true_results(succeeds):
    save_policy(make_policy("swift"), Path("p.pt"))
    evaluate = ("evaluate", ".", "pve", "-n", 1, "--save-file-prefix", "eval_x", *SMALL_GAME)
    succeeds(*evaluate)
    succeeds(*evaluate, "--wrong-tasks")
    assert sorted(path.stem for path in Path().glob("*.json")) == ["eval_x-wrong-tasks_1", "eval_x_1"]

    # Disguise the control as a second repeat.
    for path in Path().glob("eval_x-wrong-tasks_1.*"):
        path.rename(f"eval_x_2{path.suffix}")
    assert "x (2) is a control" in succeeds("summarize", ".")
    assert table("leaderboard")["mode", "seeds"].rows() == [("x (1)", 1), ("x (2)", 1)]


def test_the_control_is_refused_with_only_one_task(refuses):
    Path("one.yaml").write_text("tasks:\n- {predicate: TickGE, args: {num_tick: 5}}\n")
    flags = ("--wrong-tasks", "-t", "one.yaml", "--yardstick", "random")
    assert "two tasks or more" in refuses("evaluate", ".", "pve", *flags)


def test_the_report_puts_a_control_only_beside_the_results_that_played_alike(succeeds):
    write_match({"p": lambda rng, shape: 0.75}, seed=1, mode="pve")
    write_match({"p": lambda rng, shape: 0.25}, seed=2, mode="pve", wrong_tasks=True)
    write_match({"p": around(0.5)}, seed=3, mode="pve", wrong_tasks=True, env={"num_npcs": 1})
    succeeds("report", ".")

    page = Path("report.html").read_text()
    assert re.findall("<small>(.*?)</small></h2>", page) == ["pve (1)", "pve (3)"]
    text = " ".join(re.sub("<.*?>", " ", page).split())
    assert re.findall(r"with wrong tasks p ([\d.]+) \(.*?\) ([\d.]+)", text) == [("75.00", "25.00")]
    assert "Survive for 1,024 ticks 4.17 16.67" in text


def test_the_report_marks_the_flooded_centres_of_two_evaluation_maps_as_impossible(succeeds):
    succeeds("evaluate", ".", "pve", "-n", 8, "--yardstick", "random", "--deal-tasks", *SMALL_GAME)
    episodes = read_episodes(next(Path().glob("*.parquet")))
    [(task, maps)] = episodes.facts["impossible"].items()
    assert "OccupyTile" in task
    assert maps == [1, 2]
    assert set(episodes.rows["map"]) > {1, 2}

    succeeds("report", ".")
    fraction = episodes.rows.filter(pl.col("task") == task)["map"].is_in(maps).mean()
    text = " ".join(re.sub("<.*?>", " ", Path("report.html").read_text()).split())
    assert f"column 80 8.33 8.33 maps 1, 2: {fraction:.0%} of its lives" in text


def test_an_island_cannot_be_reached_even_where_it_touches_land_at_a_corner():
    tiles = np.pad(np.full((9, 9), Material.GRASS), 1)
    for neighbour in [(4, 5), (6, 5), (5, 4), (5, 6)]:
        tiles[neighbour] = Material.WATER
    unreachable_grass = ~reachable(tiles) & (tiles == Material.GRASS)
    assert np.argwhere(unreachable_grass).tolist() == [[5, 5]]
