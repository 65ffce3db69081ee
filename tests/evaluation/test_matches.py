import hashlib
import itertools
import json
import shutil
import signal
import subprocess
import sys
from collections import deque
from contextlib import closing
from itertools import islice
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import polars as pl
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from agent_zoo.core.players.yardsticks import Yardstick
from agent_zoo.core.policies.policy_file import save_policy
from evaluation.formats.episode_files import read_episodes
from evaluation.formats.life_records import CAUSES
from evaluation.match import Match, seating
from nmmo_common.compute.tensors import CPU
from nmmo_sim.actions import Head
from nmmo_sim.game import Event
from nmmo_sim.reference.package import scripted_bots
from nmmo_sim.tensor_frame import TensorFrame
from nmmo_sim.vector.engines import make_worlds
from nmmo_sim.worlds import NO_ACTIONS, EpisodeStart
from tests.helpers import HELDOUT, ROOT, busy_frames, make_actor, make_policy, rules


@pytest.fixture
def pool():
    folder = Path("my pölicies")
    folder.mkdir()
    save_policy(make_policy("takeru"), folder / "a [red].pt")
    save_policy(make_policy("hybrid", width=12, layers=1, task_width=24), folder / "b.pt")
    save_policy(make_policy("neurips23_start_kit", layers=2), folder / "c.v2.pt")
    (folder / "trainer_state.pt").write_text("not a policy")
    (folder / "._b.pt").write_text("left by macOS")
    return folder


def read(path):
    return json.loads(Path(path).read_text())


@given(st.integers(0, 10**9), st.integers(1, 128))
def test_seats_are_shared_equally_and_the_spare_ones_rotate(seed, players):
    shares = np.array(
        [np.bincount(seating(seed, episode, players, 128), minlength=players) for episode in range(players)]
    )
    assert np.ptp(shares) <= 1
    assert (shares.sum(axis=0) == 128).all()


def test_seats_are_shuffled_each_episode():
    assert len({seating(seed, episode, 2, 128).tobytes() for seed in (1, 2) for episode in range(5)}) == 10


def test_pvp_writes_a_file_of_whole_episodes_for_each_repeat(succeeds, pool):
    output = succeeds("evaluate", pool, "pvp", "-n", 3, "-r", 2, "-s", 7)
    first, second = (read(pool / f"eval_pvp_{seed}.json") for seed in (7, 8))
    assert first != second
    assert "pvp seed 8: 100%" in output
    assert list(first) == ["a [red]", "b", "c.v2"]
    for record in first.values():
        tasks = {key: values for key, values in record.items() if key != "length"}
        assert len(record["length"]) == sum(map(len, tasks.values())) == 128
        assert tasks.keys() <= {f"curriculum/{task.name}" for task in HELDOUT.tasks}
        assert all(0 <= progress <= 1 for values in tasks.values() for progress in values)
        assert {round(p * 1024) for p in tasks.get(f"curriculum/{HELDOUT.tasks[0].name}", [])} <= set(record["length"])
    assert "a [red]" in succeeds("summarize", pool)


def test_pve_gives_each_policy_all_seats_and_keeps_an_earlier_result(succeeds, pool):
    (pool / "c.v2.pt").unlink()
    flags = ("evaluate", pool, "pve", "-n", 1, "--save-file-prefix", "my_test")
    succeeds(*flags)
    both = read(pool / "my_test_1.json")
    assert [len(record["length"]) for record in both.values()] == [128, 128]
    (pool / "a [red].pt").unlink()
    assert "kept as my_test_1.json.1.bak" in succeeds(*flags, "--vectorization", "multiprocessing")
    assert read(pool / "my_test_1.json") == {"b": both["b"]}
    assert read(pool / "my_test_1.json.1.bak") == both


def _match(players, episodes, worlds=1, engine="native", vectorization="serial", **env):
    game = rules(**env)
    return Match(players, make_worlds(game, worlds, engine, vectorization), worlds, game.env.num_agents, episodes, 3)


def _lives(match):
    with closing(match._worlds):
        deque(match.ticks(), 0)
    return match.lives


SMALL = {"num_agents": 6, "num_npcs": 10, "max_episode_length": 40}


def _mixed_players():
    return [make_actor(make_policy("hybrid", layers=1)), Yardstick("nmmo-melee", 0), make_actor(make_policy("swift"))]


def test_engines_and_vectorizations_give_the_same_result_with_more_episodes_than_worlds():
    ways = [("native", "serial"), ("nmmo", "serial"), ("native", "multiprocessing")]
    first, *others = (_lives(_match(_mixed_players(), 5, 2, *way, **SMALL)) for way in ways)
    assert all(lives.tobytes() == first.tobytes() for lives in others)
    assert first["episode"].tolist() == np.repeat(range(5), 6).tolist()
    assert first["seat"].tolist() == [1, 2, 3, 4, 5, 6] * 5


@pytest.mark.parametrize("engine", ["native", "nmmo"])
def test_a_match_keeps_its_finished_episodes_and_on_the_native_engine_continues_exactly(engine):
    whole, broken, continued = (_match(_mixed_players(), 5, 2, engine, **SMALL) for _ in range(3))
    deque(islice(broken.ticks(), 60), 0)
    assert 0 < len(broken.lives) < 5 * 6
    continued.load_state_dict(broken.state_dict())
    lives = _lives(continued)
    assert lives[: len(broken.lives)].tobytes() == broken.lives.tobytes()
    assert lives["episode"].tolist() == np.repeat(range(5), 6).tolist()
    assert engine == "nmmo" or lives.tobytes() == _lives(whole).tobytes()


def test_an_interrupted_evaluation_continues_to_the_same_files(cli, succeeds, pool, monkeypatch):
    (pool / "c.v2.pt").unlink()
    shutil.copytree(pool, "whole")
    flags, record, ticks = ("pve", "-n", 1, "-r", 2), Match._record, itertools.count()
    succeeds("evaluate", "whole", *flags)

    def record_and_stop(match, frame):
        record(match, frame)
        if next(ticks) % 45 == 44:
            signal.raise_signal(signal.SIGTERM)

    monkeypatch.setattr(Match, "_record", record_and_stop)
    codes = list(itertools.takewhile(bool, (cli("evaluate", pool, *flags)[0] for _ in range(30))))
    assert 3 <= len(codes) < 30
    assert set(codes) == {128 + signal.SIGTERM}
    assert {p.name: p.read_bytes() for p in pool.iterdir()} == {p.name: p.read_bytes() for p in Path("whole").iterdir()}


def test_the_parquet_file_has_a_row_for_each_life_and_says_how_it_was_played(succeeds, pool):
    succeeds("evaluate", pool, "pvp", "-n", 2, "--yardstick", "random")
    rows, results = pl.read_parquet(pool / "eval_pvp_1.parquet"), read(pool / "eval_pvp_1.json")
    assert rows.columns[:10] == "policy policy_hash seed episode map seat task progress lifespan cause_of_death".split()  # noqa: SIM905
    assert rows["won"].is_null().all()
    assert sorted(rows["episode", "seat"].rows()) == list(itertools.product(range(2), range(1, 129)))
    own = rows.filter(policy="b")
    assert set(own["policy_hash"]) == {hashlib.sha256((pool / "b.pt").read_bytes()).hexdigest()}
    assert own["lifespan"].to_list() == results["b"]["length"]
    assert all(
        results["b"][f"curriculum/{task}"] == lives["progress"].to_list() for (task,), lives in own.group_by("task")
    )
    assert rows.group_by("episode").agg(pl.col("map").n_unique())["map"].to_list() == [1, 1]
    facts = read_episodes(pool / "eval_pvp_1.parquet").facts
    assert (facts["version"], facts["engine"], facts["env"]["num_maps"]) == (2, "native", 256)


def test_causes_of_death():
    idle = SimpleNamespace(act=lambda frame: SimpleNamespace(actions=torch.full((len(frame), 12), -1).int()))
    lives = _lives(_match([idle], 1, num_npcs=0, resilient_population=0))
    # Both needs run out together after 20 ticks, and take 5 more to kill.
    assert {(CAUSES[cause], ticks) for cause, ticks in lives[["cause", "lifespan"]].tolist()} == {
        ("starved and dehydrated", 25)
    }
    lives = _lives(_match([Yardstick("forager", 0)], 1, max_episode_length=300))
    assert {"agent", "npc", "starved", "dehydrated", "survived"} <= {CAUSES[cause] for cause in lives["cause"]}
    sign = {CAUSES.index("agent"): 1, CAUSES.index("npc"): -1}
    assert np.sign(lives["killer"]).tolist() == [sign.get(cause, 0) for cause in lives["cause"]]
    assert (lives["lifespan"][lives["cause"] == CAUSES.index("survived")] == 300).all()


def test_the_forager_outlives_random_play():
    lives = _lives(_match([Yardstick(name, 0) for name in ("random", "forager")], 1, max_episode_length=200))
    random, forager = (lives["lifespan"][lives["player"] == player].mean() for player in (0, 1))
    assert forager > 3 * random


@pytest.mark.parametrize("name", ["nmmo-mage", "nmmo-fisher"])
def test_nmmos_bots_play_from_frames_as_they_do_inside_nmmo(name):
    game = rules(num_agents=12, num_npcs=120, spawn_immunity=0)
    inside = make_worlds(game, 1, "nmmo", "serial")
    inside.step(NO_ACTIONS, {0: EpisodeStart(2)})
    env, rng = inside.worlds[0].env, np.random.default_rng(5)
    bots = {agent: getattr(scripted_bots, name[5:].title())(env.config, agent) for agent in env.agents}
    ours, player, kinds = make_worlds(game, 1), Yardstick(name, 5), set()
    frame = ours.step(NO_ACTIONS, {0: EpisodeStart(2)})
    for _ in range(80):
        for bot in bots.values():
            bot.set_rng(rng)
        env.step({agent: bots[agent](env.obs[agent]) for agent in sorted(env.realm.players)})
        frame = ours.step(player.act(frame.select(~frame.ended)).actions, {})
        for agent in frame.select(~frame.ended).agents:
            np.testing.assert_array_equal(agent["state"], list(vars(env.obs[agent["id"]].agent).values())[:31])
        kinds |= set(frame.events["event"].tolist())
    assert {Event.EAT_FOOD, Event.SCORE_HIT if name == "nmmo-mage" else Event.HARVEST_ITEM} <= kinds


def test_every_bot_plays_in_a_process_that_has_made_no_nmmo_env():
    program = """
from agent_zoo.core.players.yardsticks import YARDSTICKS, Yardstick
from nmmo_common.compute.tensors import CPU
from nmmo_sim.tensor_frame import TensorFrame
from tests.helpers import busy_frames
frame = TensorFrame.of(busy_frames()[0].select(~busy_frames()[0].agents["died"]), CPU)
print(*((Yardstick(name, 0).act(frame).actions >= 0).any(axis=0).sum() for name in YARDSTICKS))
"""
    heads_used = list(map(int, subprocess.check_output([sys.executable, "-c", program], cwd=ROOT).split()))
    assert len(heads_used) == 12
    assert sorted(heads_used)[1] >= 4  # all but nmmo-forage also trade


@pytest.mark.parametrize("name", ["random", "forager"])
def test_yardsticks_act_legally(name):
    frame = busy_frames()[0]
    actions, legal = Yardstick(name, 0).act(TensorFrame.of(frame, CPU)).actions, frame.legal()
    assert all(legal[head][np.arange(len(frame)), actions[:, head]].all() for head in Head)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (("nowhere", "pvp"), "no folder nowhere"),
        ((".", "pvp"), "no policy files"),
        ((".", "pvx"), "Did you mean 'pvp'"),
        ((".", "pvp", "-n", "0"), "'0' should be a whole number"),
        ((".", "pvp", "-s", "-1"), "'-1' should be a whole number"),
        ((".", "pvp", "-t", "held_out"), "Did you mean 'heldout'"),
        ((".", "pvp", "--save-file-prefix", "../x"), "no folder"),
    ],
)
def test_bad_arguments_are_refused(refuses, flags, message):
    assert message in refuses("evaluate", *flags)
