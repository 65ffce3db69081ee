"""What every engine promises of its worlds and frames, and the storing of native worlds."""

from contextlib import closing

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from nmmo_common.errors import UserError
from nmmo_common.packing import compress_arrays, decompress_arrays
from nmmo_sim.actions import LEFT_OUT, NUM_HEADS, Head
from nmmo_sim.frame import Frame
from nmmo_sim.game import ENTITIES_IN_VIEW, EntityColumn
from nmmo_sim.native.state import layout, snapshots, version_1
from nmmo_sim.native.worlds import NativeWorlds
from nmmo_sim.padded import frame_from_observations, observations
from nmmo_sim.scripted.drivers import adventurer, random_legal
from nmmo_sim.vector.engines import make_worlds
from nmmo_sim.worlds import NO_ACTIONS, EpisodeStart
from tests.helpers import HELDOUT, SAMPLES, assert_frames_equal, busy_frames, drive, make_world_config

SMALL = make_world_config(early_stop=2, num_agents=10, num_npcs=20, max_episode_length=30)
VERSION_1_WORLD_BYTES = 32 + 1_343_632  # a fingerprint and a record


@pytest.fixture(scope="module")
def busy_worlds():
    """One world of full size, for tests that begin by restoring it."""
    return make_worlds(make_world_config(), 1)


@pytest.fixture(scope="module")
def busy_snapshot(busy_worlds):
    """That world at tick 80, by when agents carry, wear and trade items."""
    list(drive(busy_worlds, 1, 80))
    return busy_worlds.snapshot()


def _acting(frame):
    return frame.select(~frame.ended)


@pytest.mark.parametrize(
    ("engine", "vectorization"),
    [
        ("native", "multiprocessing"),
        ("nmmo", "serial"),
        pytest.param("nmmo", "multiprocessing", marks=pytest.mark.slow),
    ],
)
def test_engine_and_vectorization_do_not_change_frames(engine, vectorization):
    expected_frames = drive(make_worlds(SMALL, 3), 3, 70, "random")
    with closing(make_worlds(SMALL, 3, engine, vectorization)) as worlds:
        for frame, expected in zip(drive(worlds, 3, 70, "random"), expected_frames, strict=True):
            assert_frames_equal(frame, expected)


def test_threads_do_not_change_frames():
    on_one = drive(NativeWorlds(SMALL, range(13), threads=1), 13, 70, "random")
    on_three = drive(NativeWorlds(SMALL, range(13), threads=3), 13, 70, "random")
    for frame, expected in zip(on_three, on_one, strict=True):
        assert_frames_equal(frame, expected)


def test_agents_are_born_once_and_end_once():
    horizon = 36
    early_stop = 6
    worlds = make_worlds(make_world_config(early_stop=early_stop, num_agents=10, max_episode_length=horizon), 3)
    previous = None
    endings = set()
    for frame in drive(worlds, 3, 150, "random"):
        agents = frame.agents
        assert not (agents["died"] & agents["cut_off"]).any()
        np.testing.assert_array_equal(agents["born"], agents["tick"] == 0)
        if previous is not None:
            np.testing.assert_array_equal(frame.seats[~agents["born"]], previous.seats[~previous.ended])
        for world, tick, is_over in frame.worlds[["world", "tick", "over"]].tolist():
            living = (agents["world"] == world) & ~agents["died"]
            assert is_over == (tick == horizon or living.sum() <= early_stop)
            assert (agents["cut_off"][living] == is_over).all()
            if is_over:
                endings.add("horizon" if tick == horizon else "early stop")
        previous = frame
    assert endings == {"horizon", "early stop"}


@pytest.mark.parametrize("engine", ["native", "nmmo"])
def test_a_world_stands_idle_until_it_is_started(engine):
    worlds = make_worlds(make_world_config(num_agents=2, max_episode_length=1), 2, engine, "serial")
    two_actions = np.zeros((2, NUM_HEADS), int)
    assert worlds.step(NO_ACTIONS, {1: EpisodeStart(1)}).agents["world"].tolist() == [1, 1]
    assert worlds.step(two_actions, {}).agents["cut_off"].all()
    assert len(worlds.step(NO_ACTIONS, {})) == 0
    with pytest.raises(ValueError, match="shape"):
        worlds.step(two_actions, {})


@pytest.mark.parametrize(
    "start",
    [
        EpisodeStart(seed=-1),
        EpisodeStart(map_id=3),
        EpisodeStart(tasks=np.full(10, 63)),
        EpisodeStart(tasks=np.zeros(3, int)),
    ],
    ids=["a negative seed", "no such map", "no such task", "too few tasks"],
)
def test_a_bad_start_is_refused(start):
    with pytest.raises(UserError):
        make_worlds(SMALL, 1).step(NO_ACTIONS, {0: start})


@given(seed=st.integers(0, 2**32), limit=st.sampled_from([3, 20, 500, 2**40]))
def test_any_integers_are_safe_actions(busy_worlds, busy_snapshot, seed, limit):
    """Nothing that is counted goes below zero, and each row of the item table is either carried or free."""
    rng = np.random.default_rng(seed)
    frame = busy_worlds.restore(busy_snapshot)
    world = busy_worlds.state[0]
    for _ in range(8):
        actions = rng.integers(-limit // 3, limit, (len(_acting(frame)), NUM_HEADS))
        frame = busy_worlds.step(actions, {})
        assert (frame.agents["state"][:, EntityColumn.GOLD :] >= 0).all()
        num_items = np.count_nonzero(world["items"]["serial"])
        assert num_items == frame.agents["inventory_count"].sum()
        assert num_items + world["item_rows"]["count"] == world["item_rows"]["table_size"] - 1


def test_in_a_crowd_an_agent_sees_the_first_hundred_and_itself():
    worlds = make_worlds(make_world_config(num_npcs=0), 1)
    worlds.step(NO_ACTIONS, {0: EpisodeStart(1)})
    worlds.state["entities"]["row"][0, :128] = 16
    worlds.state["entities"]["col"][0, :128] = 40
    frame = worlds.step(np.full((128, NUM_HEADS), LEFT_OUT), {})
    _, _, seen_rows = frame.in_view()
    seen_ids = seen_rows[:, EntityColumn.ID].reshape(128, ENTITIES_IN_VIEW)
    assert seen_ids[0].tolist() == list(range(1, 101))
    assert seen_ids[127].tolist() == [*range(1, 100), 128]


def test_frames_are_compact():
    frame = busy_frames()[0]
    num_bytes = sum(array.nbytes for array in vars(frame).values())
    assert num_bytes / len(frame) < 1500


def test_frames_survive_being_padded_to_nmmos_observations_and_being_joined():
    frame, other_frame = busy_frames()[:2]
    living = frame.select(~frame.agents["died"])
    assert living.legal()[Head.MOVE][:, -1].all()  # Staying is always legal.
    task_vectors = HELDOUT.vectors(HELDOUT.encoder, 8)
    views = observations(living, task_vectors)
    assert any(view["Market"].any() for view in views)

    rebuilt = frame_from_observations(views)
    np.testing.assert_equal(observations(rebuilt, task_vectors[living.agents["task"]]), views)
    joined = Frame.join([other_frame, living])
    np.testing.assert_equal(observations(joined, task_vectors)[-len(views) :], views)


@pytest.mark.parametrize("vectorization", ["serial", "multiprocessing"])
def test_a_snapshot_continues_exactly_and_only_in_worlds_that_it_fits(vectorization):
    original = make_worlds(SMALL, 2)
    frames = drive(original, 2, 20)
    for _ in range(15):
        frame = next(frames)
    with closing(make_worlds(SMALL, 2, "native", vectorization)) as copy:
        assert_frames_equal(copy.restore(original.snapshot()), frame)
        actions = random_legal(_acting(frame), np.random.default_rng(0))
        starts = {1: EpisodeStart()}
        assert_frames_equal(copy.step(actions, starts), original.step(actions, starts))

        assert copy.restore(make_worlds(make_world_config(num_agents=9), 2).snapshot()) is None
        assert copy.restore(make_worlds(SMALL, 3).snapshot()) is None


def test_working_space_holds_nothing_from_tick_to_tick():
    """A snapshot leaves the working space out, so a restored world would otherwise part from the original."""
    original = make_worlds(make_world_config(), 1)
    list(drive(original, 1, 60))
    copy = make_worlds(make_world_config(), 1)
    frame = copy.restore(original.snapshot())
    rng = np.random.default_rng(0)
    for _ in range(100):
        actions = adventurer(_acting(frame), rng)
        frame = copy.step(actions, {})
        assert_frames_equal(frame, original.step(actions, {}))


def test_stored_worlds_compress_well_and_belong_to_their_tasks(busy_snapshot):
    packed = compress_arrays(busy_snapshot)
    stored = decompress_arrays(packed)
    assert sum(array.nbytes for array in stored.values()) > 5 * len(packed["zlib"])
    assert make_worlds(make_world_config(tasks=HELDOUT.tasks[::-1]), 1).restore(stored) is None


def test_stored_worlds_still_open_after_a_release_drops_one_field_and_adds_another(monkeypatch, busy_snapshot):
    stored = decompress_arrays(compress_arrays(busy_snapshot))
    stored["dropped"] = stored.pop("players.reward_ticks")
    monkeypatch.setitem(layout.DEFAULTS, "players.reward_ticks", 7)
    frame = make_worlds(make_world_config(), 1).restore(stored)
    assert (frame.agents["reward_ticks"] == 7).all()


def test_every_field_is_in_each_stored_version_or_has_a_default():
    fields = set(snapshots.FIELDS)
    with np.load(SAMPLES / "worlds_with_games.npz") as with_games:
        assert fields <= with_games.keys() | layout.DEFAULTS.keys()

    in_version_1 = version_1.upgrade(np.zeros((1, VERSION_1_WORLD_BYTES), np.uint8))
    derived = snapshots._fields_before_games(make_world_config(), make_worlds(make_world_config(), 1).snapshot())
    assert fields <= in_version_1.keys() | layout.DEFAULTS.keys() | derived.keys()
