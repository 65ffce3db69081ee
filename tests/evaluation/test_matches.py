import json
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from agent_zoo.policy_file import save_policy
from agent_zoo.yardsticks import YARDSTICKS, Yardstick
from evaluation.match import play_match, seating
from nmmo_sim.actions import Head
from nmmo_sim.engines import make_worlds
from tests.helpers import HELDOUT, busy_frames, make_actor, make_policy, rules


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


def _match(engine, worlds, episodes, make_player):
    game = rules(num_agents=6, num_npcs=10, max_episode_length=40)
    return play_match({"x": make_player()}, make_worlds(game, worlds, engine, "serial"), worlds, game, episodes, 3)["x"]


def test_both_engines_give_the_same_result_with_more_episodes_than_worlds():
    native, nmmo = (
        _match(engine, 2, 5, lambda: make_actor(make_policy("hybrid", layers=1))) for engine in ("native", "nmmo")
    )
    assert native == nmmo
    assert len(native["length"]) == 5 * 6


def test_the_forager_outlives_random_play():
    game, players = rules(max_episode_length=200), {name: Yardstick(name, 0) for name in YARDSTICKS}
    results = play_match(players, make_worlds(game, 1), 1, game, 1, 1)
    assert np.mean(results["forager"]["length"]) > 3 * np.mean(results["random"]["length"])


@pytest.mark.parametrize("name", YARDSTICKS)
def test_yardsticks_act_legally(name):
    frame = busy_frames()[0]
    actions, legal = Yardstick(name, 0).act(frame).actions, frame.legal()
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
