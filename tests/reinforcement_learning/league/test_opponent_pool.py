"""Who is in the pool, how opponents are drawn from it, and what a run logs and keeps of their ratings."""

import json
import shutil
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
import torch

from agent_zoo.core.policies.policy_file import save_policy
from reinforcement_learning.league.episode_results import EpisodeResult
from reinforcement_learning.league.opponent_pool import LEARNER_NAME, OpponentPool
from reinforcement_learning.settings import TrainSettings
from tests.helpers import ONE_UPDATE, SAMPLES, assert_same_run, make_policy, read_metrics, train

SHORT_GAMES = (
    *("-c", "heldout", "--env.max-episode-length", 4, "--train.batch-size", 64),
    *("--train.pool-interval", 1, "--train.checkpoint-interval", 2),
)
LEAGUE = (
    *SHORT_GAMES,
    *("--train.pool-kernel", "0,1,2", "--train.pool-sampling", "pfsp", "--train.pool-self-play"),
    *("--train.pool-policies", "old friends/a.pt,b.pt", "--train.pool-yardsticks", "forager"),
)


@pytest.fixture
def outsiders():
    Path("old friends").mkdir()
    save_policy(make_policy(seed=1), Path("old friends/a.pt"))
    save_policy(make_policy(seed=2), Path("b.pt"))


def pool_with(**settings):
    pool = OpponentPool(TrainSettings(pool_kernel=(0, 1), **settings))
    pool.run_folder = Path("run")
    return pool


def rated_members(run):
    keys = {key for line in read_metrics(run) for key in line if key.startswith("pool/members/")}
    return {key.removeprefix("pool/members/").rpartition("/")[0] for key in keys}


@pytest.mark.parametrize(
    ("settings", "members"),
    [
        ({}, ["first", "last"]),
        ({"pool_sampling": "latest"}, ["last"]),
        ({"pool_policies": [Path("b.pt"), "builtin:adept"]}, ["b.pt", "builtin:adept"]),
        ({"pool_dir": "old friends", "pool_self_play": True}, [str(Path("old friends/a.pt")), "first", "last"]),
        ({"pool_yardsticks": "random", "pool_self_play": True, "pool_sampling": "latest"}, ["random", "last"]),
    ],
)
def test_the_members_are_the_checkpoints_or_the_outsiders_or_both(outsiders, settings, members):
    assert pool_with(**settings).members(lambda: ["first", "last"]) == members


def test_pfsp_draws_by_the_square_of_the_chance_of_losing():
    pool = pool_with(pool_sampling="pfsp")
    # Known ratings with odds of 1 to 3, and of 3 to 1. A member that has not played counts as equal.
    lead = 400 * np.log10(3)
    pool.ratings.load_state_dict({LEARNER_NAME: [0, 0], "model_000000": [-lead, 0], "tactician": [lead, 0]})
    members = ["run/model_000000.pt", "other/model_000000.pt", "tactician"]
    counts = Counter(pool.draw(members, 14_000, np.random.default_rng(0)))
    assert [counts[member] for member in members] == pytest.approx([1000, 4000, 9000], rel=0.06)


def test_a_checkpoint_starts_with_the_rating_that_the_learner_had():
    pool = pool_with(checkpoint_interval=2)
    a_win = EpisodeResult([LEARNER_NAME, "model_000000"], np.array([[0, 1.0], [0, 0]]))
    ratings = [pool.record_update(update, [a_win])["pool/rating"] for update in (1, 2, 3)]
    assert ratings == sorted(set(ratings))
    assert pool.ratings["model_000002"].value == ratings[1]
    assert pool.record_update(4, []) == {}


def test_a_league_logs_its_ratings_and_continues_exactly_under_another_name(succeeds, outsiders):
    succeeds(*train("whole", *LEAGUE, steps=900))
    assert rated_members("runs/whole") > {"old friends/a.pt", "b.pt", "forager", "model_000000"}

    for _ in range(3):
        succeeds(*train("begun", *LEAGUE, *ONE_UPDATE, steps=900))
    Path("runs/begun").rename("runs/moved")
    succeeds("train", "-n", "moved", "--train.max-minutes", "~")
    assert_same_run("whole", "moved")


@pytest.mark.slow
def test_the_winner_of_real_contests_is_rated_higher_and_drawn_more(succeeds):
    race = ("--game", "race_to_center", "--env.difficulty", "fixed", "--env.max-episode-length", 40)
    pool = ("--train.pool-kernel", "0,1", "--train.pool-yardsticks", "random,tactician", "--train.pool-interval", 1)
    succeeds(*train("run", *race, *pool, "--train.pool-sampling", "pfsp", steps=8000))
    lines = read_metrics("runs/run")
    latest = {key: value for line in lines for key, value in line.items()}
    assert latest["pool/members/tactician/rating"] > latest["pool/rating"] + 200
    assert latest["pool/members/tactician/learner_win_prob"] < 0.25
    episodes = {
        name: sum(line.get(f"pool/members/{name}/episodes", 0) for line in lines) for name in ("random", "tactician")
    }
    assert episodes["tactician"] > episodes["random"]


@pytest.mark.slow
def test_ranks_rate_the_episodes_of_all_and_continue_exactly(succeeds, outsiders):
    flags = (*LEAGUE, "--train.processes", 2, "--train.batch-size", 128, "--train.num-envs", 4)
    succeeds(*train("whole", *flags, steps=1000))
    succeeds(*train("stopped", *flags, *ONE_UPDATE, steps=1000))
    succeeds(*train("stopped", *flags, "--train.max-minutes", "~", steps=1000))
    assert len(torch.load("runs/stopped/trainer_state.pt")["other_ranks"]) == 1
    assert_same_run("whole", "stopped")

    # The learner has 6 of the 16 agents, and an episode has one opponent or two.
    lines = read_metrics("runs/whole")
    num_episodes = sum(line["agent_episodes"] for line in lines) / 6
    appearances = sum(value for line in lines for key, value in line.items() if key.endswith("/episodes"))
    assert 1.5 * num_episodes < appearances <= 2 * num_episodes


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--train.pool-policies", "tactician"], "no such file"),
        (["--train.pool-policies", "old friends"], "is a folder"),
        (["--train.pool-policies", "builtin:adpet"], "Did you mean 'builtin:adept'"),
        (["--train.pool-policies", "old friends/a.pt,copy/old friends/a.pt"], "would both be rated as"),
        (["--train.pool-policies", "b.pt", "--train.pool-sampling", "latest"], "train.pool_self_play"),
        (["--train.pool-policies", "b.pt", "--train.pool-kernel", "0"], "seats no opponent"),
        (["--train.pool-self-play", "--train.pool-kernel", "0"], "seats no opponent"),
    ],
)
def test_a_pool_that_makes_no_sense_is_refused(refuses, outsiders, flags, message):
    shutil.copytree("old friends", "copy/old friends")
    assert message in refuses(*train("run", "--train.pool-kernel", "0,1", *flags))
    assert not Path("runs/run").exists()


def test_a_run_does_not_take_a_namesake_for_its_opponent(succeeds, refuses, outsiders, monkeypatch):
    flags = ("--train.pool-kernel", "0,1", "--train.data-dir", Path("runs").resolve(), *ONE_UPDATE)
    succeeds(*train("run", "--train.pool-policies", "b.pt", *flags))
    monkeypatch.chdir("old friends")
    Path("a.pt").rename("b.pt")
    assert "which is different" in refuses("train", "-n", "run", *flags)


def test_a_run_without_the_leagues_settings_has_none_of_them_among_its_facts(succeeds):
    succeeds(*train("run", "--train.pool-kernel", "0,1", *ONE_UPDATE))
    [stretch] = json.loads(Path("runs/run/history.json").read_text())["stretches"]
    of_pool = {name for name in stretch["facts"] if "pool" in name}
    assert of_pool == {"train.pool_kernel", "train.pool_dir", "train.pool_yardsticks", "train.pool_interval"}


@pytest.mark.parametrize("version", [2, 3])
def test_a_stored_run_with_a_pool_continues_with_its_worlds_and_its_history(succeeds, version):
    shutil.copytree(SAMPLES / f"pool_run_v{version}", "runs/old")
    assert torch.load("runs/old/trainer_state.pt")["version"] == version
    output = succeeds("train", "-n", "old", "--train.max-minutes", "~")
    assert "new episodes" not in output
    assert "records the change" not in output
    assert rated_members("runs/old")


def test_the_ratings_of_a_version_3_state_are_those_that_it_logged():
    pool = pool_with()
    pool.ratings.load_state_dict(torch.load(SAMPLES / "pool_run_v3" / "trainer_state.pt")["ratings"])
    assert pool.ratings[LEARNER_NAME].value == read_metrics(SAMPLES / "pool_run_v3")[-1]["pool/rating"]
