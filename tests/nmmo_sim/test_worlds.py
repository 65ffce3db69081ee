import functools
from contextlib import closing

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from nmmo_common.errors import UserError
from nmmo_common.packing import compress_arrays, decompress_arrays
from nmmo_sim.actions import NUM_HEADS, Head
from nmmo_sim.frame import Frame
from nmmo_sim.game import ENTITIES_IN_VIEW, EntityColumn
from nmmo_sim.native.state import layout, snapshots, version_1
from nmmo_sim.native.worlds import NativeWorlds
from nmmo_sim.padded import frame_from_observations, observations
from nmmo_sim.scripted.drivers import adventurer, random_legal
from nmmo_sim.vector.engines import make_worlds
from nmmo_sim.worlds import NO_ACTIONS, EpisodeStart
from tests.helpers import HELDOUT, SAMPLES, assert_frames_equal, busy_frames, drive, rules

SMALL = rules(early_stop=2, num_agents=10, num_npcs=20, max_episode_length=30)


@pytest.mark.parametrize(
    ("engine", "vectorization"), [("native", "multiprocessing"), ("nmmo", "serial"), ("nmmo", "multiprocessing")]
)
def test_engine_and_vectorization_do_not_change_frames(engine, vectorization):
    expected = drive(make_worlds(SMALL, 3), 3, 70, "random")
    with closing(make_worlds(SMALL, 3, engine, vectorization)) as worlds:
        for ours, theirs in zip(drive(worlds, 3, 70, "random"), expected, strict=True):
            assert_frames_equal(ours, theirs)


def test_threads_do_not_change_frames():
    one, three = (drive(NativeWorlds(SMALL, range(13), threads), 13, 70, "random") for threads in (1, 3))
    for ours, theirs in zip(one, three, strict=True):
        assert_frames_equal(ours, theirs)


def test_agents_are_born_once_and_end_once():
    previous, endings = None, set()
    worlds = make_worlds(rules(early_stop=6, num_agents=10, max_episode_length=36), 3)
    for frame in drive(worlds, 3, 150, "random"):
        agents = frame.agents
        assert not (agents["died"] & agents["cut_off"]).any()
        np.testing.assert_array_equal(agents["born"], agents["tick"] == 0)
        if previous is not None:
            np.testing.assert_array_equal(frame.seats[~agents["born"]], previous.seats[~previous.ended])
        for world, tick, over in frame.worlds[["world", "tick", "over"]].tolist():
            living = (agents["world"] == world) & ~agents["died"]
            assert over == (tick == 36 or living.sum() <= 6)
            assert (agents["cut_off"][living] == over).all()
            if over:
                endings.add("horizon" if tick == 36 else "early stop")
        previous = frame
    assert endings == {"horizon", "early stop"}


@pytest.mark.parametrize("engine", ["native", "nmmo"])
def test_a_world_stands_idle_until_it_is_started(engine):
    worlds = make_worlds(rules(num_agents=2, max_episode_length=1), 2, engine, "serial")
    assert worlds.step(NO_ACTIONS, {1: EpisodeStart(1)}).agents["world"].tolist() == [1, 1]
    assert worlds.step(np.zeros((2, NUM_HEADS), int), {}).agents["cut_off"].all()
    assert len(worlds.step(NO_ACTIONS, {})) == 0
    with pytest.raises(ValueError, match="shape"):
        worlds.step(np.zeros((2, NUM_HEADS), int), {})


@pytest.mark.parametrize("vectorization", ["serial", "multiprocessing"])
def test_a_snapshot_continues_exactly(vectorization):
    original = make_worlds(SMALL, 2)
    frames = drive(original, 2, 20)
    for _ in range(15):
        frame = next(frames)
    with closing(make_worlds(SMALL, 2, "native", vectorization)) as copy:
        assert_frames_equal(copy.restore(original.snapshot()), frame)
        actions = random_legal(frame.select(~frame.ended), np.random.default_rng(0))
        assert_frames_equal(copy.step(actions, {1: EpisodeStart()}), original.step(actions, {1: EpisodeStart()}))
        assert copy.restore(make_worlds(rules(num_agents=9), 2).snapshot()) is None
        assert copy.restore(make_worlds(SMALL, 3).snapshot()) is None


@given(st.integers(0, 2**32), st.sampled_from([3, 20, 500, 2**40]))
def test_any_integers_are_safe_actions(seed, limit):
    worlds, rng = _busy_worlds(), np.random.default_rng(seed)
    frame = worlds.restore(_busy_snapshot())
    for _ in range(8):
        frame = worlds.step(rng.integers(-limit // 3, limit, ((~frame.ended).sum(), NUM_HEADS)), {})
        assert (frame.agents["state"][:, EntityColumn.GOLD :] >= 0).all()
        world = worlds.state[0]
        in_use = np.count_nonzero(world["items"]["serial"])
        assert in_use == frame.agents["inventory_count"].sum()
        assert in_use + world["item_rows"]["count"] == world["item_rows"]["table_size"] - 1


@functools.cache
def _busy_worlds():
    return make_worlds(rules(), 1)


@functools.cache
def _busy_snapshot():
    list(drive(_busy_worlds(), 1, 80))
    return _busy_worlds().snapshot()


def test_in_a_crowd_an_agent_sees_the_first_hundred_and_itself():
    worlds = make_worlds(rules(num_npcs=0), 1)
    worlds.step(NO_ACTIONS, {0: EpisodeStart(1)})
    worlds.state["entities"]["row"][0, :128], worlds.state["entities"]["col"][0, :128] = 16, 40
    frame = worlds.step(np.full((128, NUM_HEADS), -1), {})
    seen = frame.in_view()[2][:, EntityColumn.ID].reshape(128, ENTITIES_IN_VIEW)
    assert seen[0].tolist() == list(range(1, 101))
    assert seen[127].tolist() == [*range(1, 100), 128]


def test_frames_are_compact_and_survive_padding():
    frame = busy_frames()[0]
    assert sum(array.nbytes for array in vars(frame).values()) / len(frame) < 1500
    living, vectors = frame.select(~frame.agents["died"]), HELDOUT.vectors(HELDOUT.encoder, 8)
    views = observations(living, vectors)
    assert any(view["Market"].any() for view in views)
    np.testing.assert_equal(observations(frame_from_observations(views), vectors[living.agents["task"]]), views)
    np.testing.assert_equal(observations(Frame.join([busy_frames()[1], living]), vectors)[-len(views) :], views)
    assert living.legal()[Head.MOVE][:, -1].all()


@pytest.mark.parametrize(
    "start",
    [
        EpisodeStart(seed=-1),
        EpisodeStart(map_id=3),
        EpisodeStart(tasks=np.full(10, 63)),
        EpisodeStart(tasks=np.zeros(3, int)),
    ],
)
def test_a_bad_start_is_refused(start):
    with pytest.raises(UserError):
        make_worlds(SMALL, 1).step(NO_ACTIONS, {0: start})


def test_stored_worlds_belong_to_their_tasks_and_not_to_the_layout(monkeypatch):
    stored = decompress_arrays(compress_arrays(_busy_snapshot()))
    assert sum(array.nbytes for array in stored.values()) > 5 * len(compress_arrays(stored)["zlib"])
    assert make_worlds(rules(tasks=HELDOUT.tasks[::-1]), 1).restore(stored) is None
    # A field that a later release drops is passed over, and one that it adds takes its declared default.
    stored["dropped"] = stored.pop("players.reward_ticks")
    monkeypatch.setitem(layout.DEFAULTS, "players.reward_ticks", 7)
    assert (make_worlds(rules(), 1).restore(stored).agents["reward_ticks"] == 7).all()


def test_every_stored_field_was_in_version_1_or_has_a_default():
    first = version_1.upgrade(np.zeros((1, 32 + 1_343_632), np.uint8))
    with np.load(SAMPLES / "worlds_with_games.npz") as with_games:
        assert set(snapshots.FIELDS) <= with_games.keys() | layout.DEFAULTS.keys()
    derived = snapshots._of_the_only_game(rules(), make_worlds(rules(), 1).snapshot())
    assert set(snapshots.FIELDS) <= first.keys() | layout.DEFAULTS.keys() | derived.keys()


def test_working_space_holds_nothing_from_tick_to_tick():
    original, copy, rng = make_worlds(rules(), 1), make_worlds(rules(), 1), np.random.default_rng(0)
    list(drive(original, 1, 60))
    frame = copy.restore(original.snapshot())
    for _ in range(100):
        actions = adventurer(frame.select(~frame.ended), rng)
        assert_frames_equal(frame := copy.step(actions, {}), original.step(actions, {}))
