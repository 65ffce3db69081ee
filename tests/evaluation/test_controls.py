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
from tests.helpers import HELDOUT, make_policy, rules
from tests.support.results import around, table, write_match

GAME = ("--env.num-agents", 16, "--env.num-npcs", 8, "--env.max-episode-length", 8)


class Witness(Yardstick):
    def __init__(self):
        super().__init__("random", 0)
        self.shown = defaultdict(set)

    def act(self, frame):
        for seat, task in zip(frame.seats.tolist(), frame.agents["task"].tolist(), strict=True):
            self.shown[seat].add(task)
        return super().act(frame)


def test_each_life_is_shown_one_other_task_even_across_a_save_and_is_scored_on_its_own():
    tasks = [replace(task, weight=index != 1) for index, task in enumerate(HELDOUT.tasks[:4])]
    with closing(make_worlds(rules(tasks=tasks, num_npcs=0, max_episode_length=4), 1)) as worlds:

        def match(player, wrong=True):
            return Match([player], worlds, 1, 128, 1, 5, wrong_tasks=WrongTasks(tasks, 1, 5, CPU) if wrong else None)

        list((true := match(Witness(), False)).ticks())
        first = match(witness := Witness())
        next(ticks := first.ticks()), next(ticks)
        (second := match(witness)).load_state_dict(first.state_dict())
        list(second.ticks())
    np.testing.assert_array_equal(second.lives, true.lives)
    assert {len(shown) for shown in witness.shown.values()} == {1}
    pairs = {(own, *witness.shown[seat - 1]) for own, seat in true.lives[["task", "seat"]].tolist()}
    assert pairs == {(own, other) for own in (0, 2, 3) for other in (0, 2, 3) if own != other}


def test_a_control_has_files_of_its_own_and_is_never_averaged_with_true_results(succeeds):
    save_policy(make_policy("swift"), Path("p.pt"))
    for flags in ((), ("--wrong-tasks",)):
        succeeds("evaluate", ".", "pve", "-n", 1, "--save-file-prefix", "eval_x", *GAME, *flags)
    assert sorted(path.stem for path in Path().glob("*.json")) == ["eval_x-wrong-tasks_1", "eval_x_1"]
    for path in Path().glob("eval_x-wrong-tasks_1.*"):
        path.rename(f"eval_x_2{path.suffix}")
    assert "x (2) is a control" in succeeds("summarize", ".")
    assert table("leaderboard")["mode", "seeds"].rows() == [("x (1)", 1), ("x (2)", 1)]


def test_one_task_has_no_wrong_one(refuses):
    Path("one.yaml").write_text("tasks:\n- {predicate: TickGE, args: {num_tick: 5}}\n")
    assert "two tasks or more" in refuses("evaluate", ".", "pve", "--wrong-tasks", "-t", "one.yaml")


def test_the_report_puts_a_control_only_beside_the_results_that_played_alike(succeeds):
    write_match({"p": lambda rng, shape: 0.75}, 1, mode="pve")
    write_match({"p": lambda rng, shape: 0.25}, 2, mode="pve", wrong_tasks=True)
    write_match({"p": around(0.5)}, 3, mode="pve", wrong_tasks=True, env={"num_npcs": 1})
    succeeds("report", ".")
    page = Path("report.html").read_text()
    assert re.findall("<h2>(.*?)</h2>", page) == ["pve (1)", "pve (3)"]
    assert re.findall(r"with wrong tasks</th></tr><tr><td>p</td><td>(\S+).*?<td>(\S+)", page) == [("75.00", "25.00")]
    assert "<td>TickGE_(num_tick:1024)</td><td>16.67</td><td>4.17</td>" in page


def test_the_report_marks_the_flooded_centres_of_two_evaluation_maps_as_impossible(succeeds):
    succeeds("evaluate", ".", "pve", "-n", 8, "--yardstick", "random", "--deal-tasks", *GAME)
    played = read_episodes(next(Path().glob("*.parquet")))
    [(task, maps)] = played.facts["impossible"].items()
    assert "OccupyTile" in task
    assert maps == [1, 2]
    assert set(played.rows["map"]) > {1, 2}
    share = (played.rows.filter(pl.col("task") == task)["map"] <= 2).mean()
    succeeds("report", ".")
    assert f"<td>8.33</td><td>8.33</td><td>maps 1, 2: {share:.0%} of its lives" in Path("report.html").read_text()


def test_an_island_cannot_be_reached_even_where_it_touches_land_at_a_corner():
    tiles = np.pad(np.full((9, 9), Material.GRASS), 1)
    tiles[[4, 6, 5, 5], [5, 5, 4, 6]] = Material.WATER
    assert np.argwhere(~reachable(tiles) & (tiles == Material.GRASS)).tolist() == [[5, 5]]
