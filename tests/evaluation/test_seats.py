"""`evaluate --seats`: who sits where, what is refused, and what a summary says of unequal seatings."""

from pathlib import Path

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import nmmo_lab
from agent_zoo.core.policies.policy_file import save_policy
from evaluation.formats.episode_files import read_episodes
from evaluation.protocol.schedule import Schedule
from nmmo_sim.settings import EnvSettings
from tests.evaluation.support import env_flags, folder_contents, rerun_until_finished, send_sigterm_every
from tests.helpers import make_policy
from tests.support.results import around, table, write_match

SMALL = {"num_agents": 16, "num_npcs": 4, "max_episode_length": 6, "num_maps": 2}
EVALUATE = ("evaluate", "played", "pvp", "-n", 4, "--jobs", 1, *env_flags(SMALL))
BATTLE = ("--game", "team_battle", "--env.team-size", 4)


@pytest.fixture(autouse=True)
def _policies():
    Path("played").mkdir()
    for seed, name in enumerate(("mine", "other")):
        save_policy(make_policy(seed=seed), Path(f"played/{name}.pt"))


@given(st.lists(st.integers(1, 4), min_size=2, max_size=4), st.sampled_from([1, 4]), st.integers(0, 2**32))
def test_each_player_holds_its_whole_teams_and_goes_through_its_tasks_in_order(teams, team_size, seed):
    seats = [team_size * count for count in teams]
    game = {"game": "team_tasks", "team_size": team_size} if team_size > 1 else {}
    setups = EnvSettings(num_agents=sum(seats), **game).setups
    lineups = [Schedule(setups, 3, len(seats), seed, seats=seats).lineup(episode) for episode in range(3)]
    for lineup in lineups:
        assert np.bincount(lineup.players).tolist() == seats
        assert (np.ptp(lineup.players.reshape(-1, team_size), axis=1) == 0).all()
    for player, count in enumerate(teams):
        numbers = np.concatenate([lineup.num_earlier_tasks[lineup.players == player] for lineup in lineups])
        assert sorted(numbers) == sorted([*range(3 * count)] * team_size)


def test_a_lone_player_gets_every_seat_equally_often():
    schedule = Schedule(EnvSettings(num_agents=8).setups, 800, 2, seed=1, seats=[1, 7])
    its_seats = [schedule.lineup(episode).players.argmin() for episode in range(800)]
    assert np.bincount(its_seats) == pytest.approx(100, abs=30)


def test_one_policy_is_scored_among_strangers_and_gets_no_rating(succeeds):
    assert "leaves out other" in succeeds(*EVALUATE, "--seats", "mine=1,forager=15", "--deal-tasks")
    [path] = Path("played").glob("eval_pvp-*-seats-*_1.parquet")
    episodes = read_episodes(path)
    assert episodes.provenance.game["seats"] == {"forager": 15, "mine": 1}
    lives = episodes.rows.filter(policy="mine")
    assert lives["episode"].to_list() == [0, 1, 2, 3]
    assert lives["task"].n_unique() == 4

    output = " ".join(succeeds("summarize", "played").split())
    assert "the seats were forager=15,mine=1" in output
    board = table("played/leaderboard")
    assert board["episodes_needed"].to_list() == [63, 63]  # With one seat, it takes an episode for each task.
    assert board["rating"].is_null().all()
    assert table("played/head_to_head")["win_rate"].is_null().all()
    succeeds("report", "played")


def test_a_minority_in_a_contest_has_its_own_chance_level_and_no_elo(succeeds):
    race = ("--game", "race_to_center", "--env.max_episode_length", 60)
    succeeds(*EVALUATE, *race, "--seats", "tactician=4,random=12")
    assert not Path("played/meta_mmo").exists()
    assert "its own chance level" in " ".join(succeeds("summarize", "played").split())
    board = table("played/win_rates")
    assert board.select("policy_name", "win_rate", "chance").rows() == [("tactician", 1, 0.25), ("random", 0, 0.75)]
    assert board["elo"].is_null().all()
    # Four wins out of four have the probability 0.25^4 by chance.
    assert table("played/win_pairs")["chance_better"].item() == pytest.approx(1 - 2 * 0.25**4, abs=1e-4)

    next(Path("played").glob("*.parquet")).unlink()
    succeeds("summarize", "played")
    assert table("played/win_rates")["elo"].is_null().all()


def test_unlike_seatings_are_never_averaged_even_under_one_name(succeeds):
    players = {"a": around(0.8), "b": around(0.7)}
    for seed, seats in enumerate([{"a": 1, "b": 127}, {"b": 127, "a": 1}, {"a": 64, "b": 64}, None], 1):
        write_match(players, seed, **({"seats": seats} if seats else {}))
    assert "seats" in succeeds("summarize", ".")
    rows = table("leaderboard").filter(policy_name="a")
    assert rows.select("mode", "seeds", pl.col("rating").is_not_null()).rows() == [
        ("pvp (1)", 2, False),
        ("pvp (2)", 1, True),
        ("pvp (3)", 1, True),
    ]


def test_a_stopped_evaluation_continues_exactly_and_is_not_taken_for_another_seating(cli, succeeds, monkeypatch):
    seats = ("--seats", "mine=4,other=12", *BATTLE)
    succeeds(*EVALUATE, *seats)
    whole = folder_contents("played")
    for path in Path("played").glob("eval_*"):
        path.unlink()

    send_sigterm_every(4, monkeypatch)
    assert cli(*EVALUATE, *seats)[0] > 128
    assert "Continuing" not in cli(*EVALUATE, *BATTLE, "--seats", "mine=12,other=4")[1]
    rerun_until_finished(cli, *EVALUATE, *seats, max_attempts=4)
    assert folder_contents("played").items() >= whole.items()


def test_from_python_each_seating_has_its_folder_and_a_class_can_take_seats():
    class Idler:
        def act(self, observations):
            return {}

    def evaluate(**seats):
        options = {"episodes": 2, "env": SMALL, "jobs": 1, "quiet": True}
        return nmmo_lab.evaluate(["played/mine.pt"], "pvp", yardsticks=[Idler], seats=seats, **options)

    lives = pl.concat([evaluate(mine=2, Idler=14), evaluate(mine=14, Idler=2)])
    assert len(list(Path("evaluations").iterdir())) == 2
    board = nmmo_lab.summarize(lives.filter(policy="mine"), quiet=True)
    assert sorted(board["lives"]) == [4, 28]


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--seats", "mine"], "NAME=NUMBER"),
        (["--seats", ""], "NAME=NUMBER"),
        (["--seats", "mine=-1,other=17"], "NAME=NUMBER"),
        (["--seats", "mine=8,mine=8"], "twice"),
        (["--seats", "mine=0,other=16"], "at least 1"),
        (["--seats", "mine=1,other=127"], "gives out 128 seats, and a world has 16"),
        (["--seats", "mien=1,other=15"], "Did you mean 'mine'?"),
        (["--seats", "mine=1,other=15", "--yardstick", "random"], "gives random no seats"),
        (["--seats", "mine=1,other=15", *BATTLE], "a multiple of 4"),
        (["--seats", "mine=2,other=18", "--game", "sandwich", "--env.num_agents", 20], "teams of one size"),
        (["--seats", "mine=16", *BATTLE], "against itself"),
    ],
)
def test_a_seating_that_cannot_be_played_is_refused(refuses, flags, message):
    assert message in refuses(*EVALUATE, *flags)
    assert sorted(folder_contents("played")) == ["mine.pt", "other.pt"]


def test_seats_are_refused_in_pve(refuses):
    assert "is for pvp" in refuses("evaluate", "played", "pve", "--seats", "mine=128")
