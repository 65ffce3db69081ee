"""Writing recordings with `nmmo-lab record`, and reading them back."""

import json
import signal
import zipfile
from pathlib import Path

import numpy as np
import pytest

from agent_zoo.core.policies.policy_file import save_policy
from curriculum_generation.curriculum import load_curriculum
from nmmo_lab import UserError
from nmmo_sim.actions import LEFT_OUT, Head
from nmmo_sim.game import Direction, EntityColumn
from nmmo_sim.padded import padded_arrays
from nmmo_sim.vector.engines import make_worlds
from nmmo_sim.worlds import NO_ACTIONS, EpisodeStart, WorldConfig, derive_seed
from reinforcement_learning.datasets import recordings
from reinforcement_learning.datasets.recorder import Recorder, within_masks
from reinforcement_learning.datasets.recording_files import write_chunk
from reinforcement_learning.datasets.recordings import Recording
from tests.helpers import ROOT, SAMPLES, RunsOnLoad, busy_frames, code_blocks, make_policy

SMALL_GAME = "-c heldout --env.num-agents 16 --env.num-npcs 16 --env.num-maps 2 --env.max-episode-length 40"
SAMPLE = SAMPLES / "recording_v1.npz"


def all_steps(path):
    with Recording(path) as recording:
        [steps] = recording.batches(len(recording))
    return steps


def are_all_open(actions, legal):
    return all(legal[head][np.arange(len(actions)), actions[:, head]].all() for head in Head)


def nmmo_observation(frame):
    """Return what a frame's agents see, in nmmo's arrays, which do not depend on how the frame shares its rows."""
    arrays = padded_arrays(frame, np.zeros((frame.agents["task"].max() + 1, 0)))
    return {key: arrays[key] for key in ("AgentId", "CurrentTick", "Tile", "Entity", "Inventory", "Market")}


@pytest.mark.parametrize(
    "player",
    [[ROOT / "policies" / "swift.pt"], ["tactician", "--game", "team_battle"], ["random"]],
    ids=["policy", "tactician", "random"],
)
def test_recorded_actions_are_legal_and_bring_about_the_recorded_observations(succeeds, player):
    path = Path("my récord.npz")
    succeeds("record", *player, "-o", path, "-n", 1, "-s", 7, *SMALL_GAME.split())
    steps = all_steps(path)
    assert path.stat().st_size < 2000 * len(steps.actions)
    assert steps.actions.min() >= 0
    assert are_all_open(steps.actions, steps.legal)
    if player != ["random"]:  # The others hold fire or stand still, which nmmo's masks hide.
        assert not are_all_open(steps.actions, steps.observation.legal())

    # Play the same episode again with the recorded actions.
    env = Recording(path).env
    worlds = make_worlds(WorldConfig(load_curriculum("heldout").for_games(env).tasks, env), 1)
    frame = worlds.step(NO_ACTIONS, {0: EpisodeStart(derive_seed(7, 0))})
    ticks = steps.observation.agents["tick"]
    for tick in range(ticks.max() + 1):
        now = ticks == tick
        acting = frame.select(~frame.ended)
        np.testing.assert_equal(nmmo_observation(steps.observation.select(now)), nmmo_observation(acting))
        frame = worlds.step(steps.actions[now].astype(np.int32), {})
        np.testing.assert_equal(nmmo_observation(steps.next_observation.select(now)), nmmo_observation(frame))
        np.testing.assert_array_equal(steps.reward[now], frame.reward)
    assert frame.worlds["over"].all()
    assert steps.terminated.sum() + steps.truncated.sum() == 16


def test_two_recordings_of_one_seed_have_the_same_bytes(succeeds):
    for name in ("a.npz", "b.npz"):
        succeeds("record", "random", "-o", name, "-n", 1, *SMALL_GAME.split())
    assert Path("a.npz").read_bytes() == Path("b.npz").read_bytes()


def padding_bytes(dtype):
    """Return which bytes of a record belong to none of its fields."""
    is_padding = np.ones(dtype.itemsize, bool)
    for field_type, offset in dtype.fields.values():
        is_padding[offset : offset + field_type.itemsize] = False
    return is_padding


@pytest.mark.parametrize("table", ["agents", "events", "worlds"])
def test_whatever_memory_holds_between_the_fields_of_records_is_not_written(table):
    def bytes_of(records):
        return records.view(np.uint8).reshape(len(records), records.dtype.itemsize)

    with Recording(SAMPLE) as recording:
        chunk = recording.chunk(0, 0)
    is_padding = padding_bytes(getattr(chunk.frames[0], table).dtype)
    assert is_padding.any()
    for frame in chunk.frames:
        bytes_of(getattr(frame, table))[:, is_padding] = 0xAB

    with zipfile.ZipFile("chunk.npz", "w") as archive:
        write_chunk(archive, 0, 0, chunk)
    with zipfile.ZipFile("chunk.npz") as archive:
        content = archive.read(f"0/0/{table}.npy")
    num_records = sum(len(getattr(frame, table)) for frame in chunk.frames)
    written = np.frombuffer(content[-num_records * len(is_padding) :], np.uint8).reshape(num_records, -1)
    assert not written[:, is_padding].any()


def test_a_forbidden_choice_becomes_doing_nothing_and_is_counted():
    living = busy_frames()[0].select(~busy_frames()[0].ended)
    has_target = living.legal()[Head.ATTACK_TARGET][:, :-1].any(1)
    frame = living.select(np.flatnonzero(has_target)[:1])

    actions = np.full((1, 12), LEFT_OUT)
    actions[0, Head.ATTACK_TARGET] = frame.legal()[Head.ATTACK_TARGET].argmax()  # Without a style, it is no attack.
    actions[0, Head.MOVE] = 9
    actions[0, Head.BUY_ITEM] = 383
    played, legal, num_forbidden = within_masks(actions, frame)

    assert played[0, [Head.ATTACK_TARGET, Head.MOVE, Head.BUY_ITEM]].tolist() == [100, Direction.STAY, 384]
    assert num_forbidden == 2
    assert are_all_open(played, legal)


def describe_steps(batches):
    """Return a tuple for each step that says which it is, what was done, and what came of it."""
    described = []
    for steps in batches:
        columns = (
            steps.observation.agents[["world", "id", "tick"]].tolist(),
            map(tuple, steps.actions.tolist()),
            steps.reward.tolist(),
            nmmo_observation(steps.next_observation)["Entity"].sum((1, 2)).tolist(),
        )
        described += zip(*columns, strict=True)
    return described


@pytest.mark.parametrize("size", [1, 7, 100, 10**6])
def test_batches_give_every_step_once_in_order_or_shuffled_by_a_seed(size, monkeypatch):
    in_order = describe_steps([all_steps(SAMPLE)])
    monkeypatch.setattr(recordings, "_SHUFFLE_BUFFER_STEPS", 50)
    with Recording(SAMPLE) as recording:
        assert len(set(in_order)) == len(recording)
        assert describe_steps(recording.batches(size)) == in_order

        batches = list(recording.batches(size, seed=1))
        shuffled = describe_steps(batches)
        assert describe_steps(recording.batches(size, seed=1)) == shuffled
    assert shuffled != in_order
    assert sorted(shuffled) == sorted(in_order)
    assert all(len(steps.actions) == size for steps in batches[:-1])


def test_a_version_1_recording_holds_what_it_did():
    recording = Recording(SAMPLE)
    steps = all_steps(SAMPLE)
    assert len(recording) == 320
    assert steps.actions.sum() == 235246
    assert steps.observation.agents["state"][:, EntityColumn.FOOD].sum() == 24980
    assert recording.tasks[0] == "Task_EquipItem_(item:Rod_level:1_num_agent:1)_reward_to:agent"

    heldout = load_curriculum("heldout")
    index = [task.name for task in heldout.tasks].index(recording.tasks[1])
    np.testing.assert_array_equal(recording.task_vectors(16)[1], heldout.vectors(heldout.encoder, 16)[index])


def test_the_documented_reader_runs():
    Path("swift_1.npz").write_bytes(SAMPLE.read_bytes())
    names = {}
    exec(code_blocks("guide/imitation.md", "python")[0], names)
    assert names["observation"]["Task"].shape == (len(names["steps"].actions), 2048)


def sample_with(member, change):
    """Write a copy of the sample in which one member has gone through `change`, and return its path."""
    with zipfile.ZipFile(SAMPLE) as old, zipfile.ZipFile("changed.npz", "w") as new:
        for name in old.namelist():
            with old.open(name) as source, new.open(name, "w") as target:
                if name != member:
                    target.write(source.read())
                elif name.endswith(".json"):
                    target.write(json.dumps(change(json.load(source))).encode())
                else:
                    np.save(target, change(np.lib.format.read_array(source)))
    return "changed.npz"


@pytest.mark.parametrize(
    ("member", "change", "message"),
    [
        ("header.json", lambda header: header | {"version": 2}, "format version 2"),
        ("header.json", lambda header: header | {"tasks": []}, "damaged"),
        ("0/0/actions.npy", lambda actions: np.array([RunsOnLoad()]), "damaged"),
        ("0/0/masks.npy", np.zeros_like, "damaged"),
        ("1/0/seen.npy", lambda seen: seen + 1000, "damaged"),
    ],
    ids=["newer version", "unknown tasks", "pickled code", "illegal actions", "indices out of bounds"],
)
def test_a_wrong_file_is_refused(member, change, message):
    with pytest.raises(UserError, match=message):
        all_steps(sample_with(member, change))
    assert not Path("marker").exists()


def test_bad_requests_are_refused_and_leave_nothing(refuses):
    save_policy(make_policy(), Path("deaf.pt"))
    Path("random_1.npz").write_text("mine")
    assert "there already" in refuses("record", "random")
    assert "tactician" in refuses("record", "tactican", "-c", "heldout")
    assert "ends in .npz" in refuses("record", "random", "-o", "out")
    assert "no folder" in refuses("record", "random", "-c", "heldout", "-o", "absent/out.npz")
    assert "cannot play" in refuses("record", "deaf.pt", "-c", "heldout", "--game", "radio_raid")
    assert sorted(path.name for path in Path().iterdir()) == ["deaf.pt", "random_1.npz"]
    with pytest.raises(UserError, match="cut short"):
        Recording("random_1.npz")


def test_a_signal_keeps_the_whole_episodes(cli, monkeypatch):
    real_episode = Recorder.episode
    seeds = []

    def episode_with_a_signal_in_the_second(self, seed):
        seeds.append(seed)
        if len(seeds) == 2:
            signal.raise_signal(signal.SIGTERM)
        return real_episode(self, seed)

    monkeypatch.setattr(Recorder, "episode", episode_with_a_signal_in_the_second)
    exit_code, _ = cli("record", "random", *SMALL_GAME.split())
    assert exit_code == 128 + signal.SIGTERM
    assert all_steps("random_1.npz").observation.agents["born"].sum() == 16
