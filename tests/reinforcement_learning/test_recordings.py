import json
import os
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
from reinforcement_learning.datasets.recordings import Recording
from tests.helpers import ROOT, SAMPLES, RunsOnLoad, busy_frames, code_blocks, make_policy

SMALL = ("--env.num-agents", 16, "--env.num-npcs", 16, "--env.num-maps", 2, "--env.max-episode-length", 40)
SAMPLE = SAMPLES / "recording_v1.npz"


def everything(path):
    with Recording(path) as recording:
        [steps] = recording.batches(len(recording))
    return steps


def chosen_are_open(actions, legal):
    return np.stack([legal[head][np.arange(len(actions)), actions[:, head]] for head in Head], 1)


def views(frame):
    arrays = padded_arrays(frame, np.zeros((frame.agents["task"].max() + 1, 0)))
    return {key: arrays[key] for key in ("AgentId", "CurrentTick", "Tile", "Entity", "Inventory", "Market")}


@pytest.mark.parametrize(
    "player", [[ROOT / "policies" / "swift.pt"], ["tactician", "--game", "team_battle"], ["random"]], ids=str
)
def test_recorded_actions_are_legal_and_bring_about_the_recorded_observations(succeeds, player):
    succeeds("record", *player, "-o", "my récord.npz", "-n", 1, "-s", 7, "-c", "heldout", *SMALL)
    steps, env = everything("my récord.npz"), Recording("my récord.npz").env
    assert steps.actions.min() >= 0 and chosen_are_open(steps.actions, steps.legal).all()
    if player != ["random"]:  # the others hold fire or stand still, which nmmo's masks hide
        assert not chosen_are_open(steps.actions, steps.observation.legal()).all()
    assert Path("my récord.npz").stat().st_size < 2000 * len(steps.actions)

    worlds = make_worlds(WorldConfig(load_curriculum("heldout").for_games(env).tasks, env), 1)
    frame, ticks = worlds.step(NO_ACTIONS, {0: EpisodeStart(derive_seed(7, 0))}), steps.observation.agents["tick"]
    for tick in range(ticks.max() + 1):
        now = ticks == tick
        np.testing.assert_equal(views(steps.observation.select(now)), views(frame.select(~frame.ended)))
        frame = worlds.step(steps.actions[now].astype(np.int32), {})
        np.testing.assert_equal(views(steps.next_observation.select(now)), views(frame))
        np.testing.assert_array_equal(steps.reward[now], frame.reward)
    assert frame.worlds["over"].all()
    assert steps.terminated.sum() + steps.truncated.sum() == 16


def test_a_forbidden_choice_becomes_doing_nothing_and_is_counted():
    frame = busy_frames()[0].select(~busy_frames()[0].ended)
    frame = frame.select(np.flatnonzero(frame.legal()[Head.ATTACK_TARGET][:, :-1].any(1))[:1])
    actions = np.full((1, 12), LEFT_OUT)
    actions[0, Head.ATTACK_TARGET] = frame.legal()[Head.ATTACK_TARGET].argmax()  # without a style, it is no attack
    actions[0, [Head.MOVE, Head.BUY_ITEM]] = 9, 383
    played, legal, forbidden = within_masks(actions, frame)
    assert played[0, [Head.ATTACK_TARGET, Head.MOVE, Head.BUY_ITEM]].tolist() == [100, Direction.STAY, 384]
    assert forbidden == 2 and chosen_are_open(played, legal).all()


@pytest.mark.parametrize("size", [1, 7, 100, 10**6])
def test_batches_give_every_step_once(size, monkeypatch):
    def rows(batches):
        return [
            (*life, *action, float(reward), int(seen))
            for steps in batches
            for life, action, reward, seen in zip(
                steps.observation.agents[["world", "id", "tick"]].tolist(),
                steps.actions.tolist(),
                steps.reward,
                views(steps.next_observation)["Entity"].sum((1, 2)),
                strict=True,
            )
        ]

    whole = rows([everything(SAMPLE)])
    monkeypatch.setattr(recordings, "_SHUFFLED_TOGETHER", 50)
    with Recording(SAMPLE) as recording:
        shuffled = list(recording.batches(size, seed=1))
        assert rows(recording.batches(size)) == whole != rows(shuffled) == rows(recording.batches(size, seed=1))
    assert sorted(rows(shuffled)) == sorted(whole) and len(set(whole)) == len(recording)
    assert all(len(steps.actions) == size for steps in shuffled[:-1])


def test_a_version_1_recording_holds_what_it_did():
    steps, recording = everything(SAMPLE), Recording(SAMPLE)
    food = steps.observation.agents["state"][:, EntityColumn.FOOD]
    assert (len(recording), steps.actions.sum(), food.sum()) == (320, 235246, 24980)
    assert recording.tasks[0] == "Task_EquipItem_(item:Rod_level:1_num_agent:1)_reward_to:agent"
    tasks = load_curriculum("heldout")
    place = [task.name for task in tasks.tasks].index(recording.tasks[1])
    np.testing.assert_array_equal(recording.task_vectors(16)[1], tasks.vectors(tasks.encoder, 16)[place])


def test_the_documented_reader_runs():
    Path("swift_1.npz").write_bytes(SAMPLE.read_bytes())
    names = {}
    exec(code_blocks("imitation.md", "python")[0], names)
    assert names["observation"]["Task"].shape == (len(names["steps"].actions), 2048)


def rewritten(member, change):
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
)
def test_a_wrong_file_is_refused(member, change, message):
    with pytest.raises(UserError, match=message):
        everything(rewritten(member, change))
    assert not Path("marker").exists()


def test_bad_requests_are_refused_and_leave_nothing(refuses):
    save_policy(make_policy(), Path("deaf.pt"))
    Path("random_1.npz").write_text("mine")
    assert "there already" in refuses("record", "random")
    assert "tactician" in refuses("record", "tactican")
    assert "ends in .npz" in refuses("record", "random", "-o", "out")
    assert "no folder" in refuses("record", "random", "-o", "absent/out.npz")
    assert "cannot play" in refuses("record", "deaf.pt", "--game", "radio_raid")
    assert sorted(path.name for path in Path().iterdir()) == ["deaf.pt", "random_1.npz"]
    with pytest.raises(UserError, match="cut short"):
        Recording("random_1.npz")


def test_a_signal_keeps_the_whole_episodes(cli, monkeypatch):
    episode, begun = Recorder.episode, []

    def interrupted(self, seed):
        begun.append(seed)
        if len(begun) == 2:
            os.kill(os.getpid(), signal.SIGTERM)
        return episode(self, seed)

    monkeypatch.setattr(Recorder, "episode", interrupted)
    assert cli("record", "random", "-c", "heldout", *SMALL)[0] == 128 + signal.SIGTERM
    assert everything("random_1.npz").observation.agents["born"].sum() == 16
