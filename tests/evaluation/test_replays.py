"""Recording replays, and reading their files."""

import json
import lzma
import re
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from agent_zoo.core.players.yardsticks import Yardstick
from agent_zoo.core.policies.policy_file import save_policy
from analysis.viewer.scenes import AGENT_COLUMNS, scenes_of, scenes_of_replay
from curriculum_generation.definitions import make_task
from evaluation.replays.episode_recorder import ReplayRecorder
from evaluation.replays.replay_files import metadata_path, read_metadata, read_replay
from nmmo_sim.game import DeathCause
from nmmo_sim.reference.package import replay_helper
from tests.evaluation.support import env_flags
from tests.helpers import SAMPLES, make_policy, make_world_config

SMALL_GAME = env_flags({"num_agents": 12, "num_npcs": 20, "max_episode_length": 20, "num_maps": 2})
RECORD = ("train", "-m", "replay", "-p", "pool", *SMALL_GAME)


@pytest.fixture
def pool():
    """Give the folder of two policies that `RECORD` plays. One has a name that HTML must escape."""
    folder = Path("pool")
    folder.mkdir()
    for name in ("one", "<b>two"):
        save_policy(make_policy(), folder / f"{name}.pt")
    return folder


def test_nmmo_opens_a_replay_from_either_engine(succeeds, pool):
    for engine in ("native", "nmmo"):
        succeeds(*RECORD, "--engine", engine, "--train.seed", 7)
    first_path, second_path = sorted(pool.glob("*.lzma"))
    for path in (first_path, second_path):
        assert re.fullmatch(r"replay_seed_7_\d{8}_\d{6}(_2)?\.replay\.lzma", path.name)

    replay = replay_helper.FileReplayHelper.load(str(first_path))
    other_replay = replay_helper.FileReplayHelper.load(str(second_path))
    assert replay.map == other_replay.map
    assert replay.packets == other_replay.packets

    tiles, *packets = read_replay(first_path)
    assert tiles == replay.map
    assert [json.loads(packet) for packet in packets] == replay.packets

    metadata = read_metadata(metadata_path(first_path))
    assert len(replay) == metadata.tick + 1 == 21
    names = {player["base"]["name"] for player in replay.packets[0]["player"].values()}
    assert names == {f"{facts.policy}_{agent}" for agent, facts in metadata.agents.items()}
    assert {facts.policy for facts in metadata.agents.values()} == {"one", "<b>two"}


def test_a_chosen_task_goes_to_every_agent_and_play_stops_once_the_living_have_completed_it(succeeds, refuses, pool):
    Path("t.yaml").write_text("- {predicate: TickGE, args: {num_tick: [900, 6]}}")
    record = (*RECORD, "-c", "t.yaml")
    succeeds(*record, "-t", 1, "--gif", "short.gif")

    metadata = read_metadata(next(pool.glob("replay_seed_1_task_1_*.metadata.json")))
    assert metadata.tick == 6
    assert {facts.task for facts in metadata.agents.values()} == {make_task("TickGE", num_tick=6).name}
    progress_of_agent_3 = [progress for _, agent, progress in metadata.progress if agent == 3]
    assert progress_of_agent_3 == pytest.approx(np.arange(1, 7) / 6, abs=1e-4)
    assert Image.open("short.gif").n_frames == 4

    assert "from 0 to 1" in refuses(*record, "-t", 2)
    assert "It fits 2" in refuses(*record, "-t", "TickGE")


@pytest.mark.parametrize("engine", ["native", pytest.param("nmmo", marks=pytest.mark.slow)])
def test_a_replay_of_a_team_game_seats_whole_teams(succeeds, pool, engine):
    game = ("--game", "team_battle", "--env.team-size", 3, "--rule", "PLAYER_BASE_HEALTH=70")
    succeeds(*RECORD, *game, "--engine", engine, "--gif", "teams.gif")

    setting, first_scene, *_ = scenes_of_replay(next(pool.glob("*.lzma")))
    seated = {(agent["team"], agent["policy"]) for agent in setting["agents"].values()}
    assert sorted(team for team, _ in seated) == [0, 1, 2, 3]
    assert sorted(policy for _, policy in seated) == ["<b>two", "<b>two", "one", "one"]
    assert setting["most"]["health"] == 70
    assert first_scene["agents"][AGENT_COLUMNS.index("health")] == 70
    assert Image.open("teams.gif").n_frames == 11


def test_what_cannot_be_recorded_is_refused(refuses, pool):
    assert "takeru cannot play comm_together" in refuses(*RECORD, "--game", "comm_together", "--env.team-size", 3)
    assert "cannot play radio_raid" in refuses("watch", pool, "--game", "radio_raid")
    assert "never split" in refuses(*RECORD, "--game", "team_tasks", "--env.team-size", 12)
    assert "draws none" in refuses(*RECORD, "--game", "survive", "-t", 0)
    assert "cannot be given in survive" in refuses(*RECORD, "--game", "survive,tasks", "-t", 0)
    assert sorted(path.suffix for path in pool.iterdir()) == [".pt", ".pt"]


def test_scenes_show_the_engines_own_fog_and_holder_of_the_hill():
    fog_onset = 9
    fog_rules = {"DEATH_FOG_ONSET": fog_onset, "DEATH_FOG_SPEED": 1 / 9}
    world_config = make_world_config(game="king_of_the_hill", num_agents=16, rules=fog_rules)
    recorder = ReplayRecorder({"p": Yardstick("tactician", 0)}, world_config, "native", seed=1)
    # Each scene is played only when it is asked for, so the camera shows the same tick.
    scenes = scenes_of(recorder.tiles, recorder.packets(), recorder.metadata, "")
    next(scenes)  # The first describes the setting.

    holders = set()
    for tick, scene in enumerate(scenes):
        if "fog" not in scene:
            break  # The last describes the ending.
        overview = recorder._camera.overview()
        fog_by_ring = overview.fog.diagonal()[:70]
        expected_fog = fog_by_ring[fog_by_ring > 0].tolist() if tick >= fog_onset else []
        assert scene["fog"] == expected_fog
        assert scene["holder"] == overview.holder
        holders.add(scene["holder"])
    assert len(holders) > 1


def test_a_replay_with_version_2_metadata_opens():
    setting, *scenes, ending = scenes_of_replay(SAMPLES / "replay_v2" / "kings.replay.lzma")
    assert [agent for agent, facts in setting["agents"].items() if facts["king"]] == [1, 5]
    assert DeathCause.KING_DIED in [death["cause"] for scene in scenes for death in scene["deaths"]]
    assert ending["winners"] == [1, 2, 3, 4]


@pytest.mark.parametrize("bytes_per_read", [7, 2**20])
@pytest.mark.parametrize("json_style", [{}, {"indent": 1, "sort_keys": True}, {"ensure_ascii": False}])
def test_a_replay_is_cut_into_its_packets_however_it_is_laid_out(monkeypatch, bytes_per_read, json_style):
    monkeypatch.setattr("evaluation.replays.replay_files._BYTES_PER_READ", bytes_per_read)
    misleading_names = ['{"border":', "é]}", "border"]
    packets = [{"border": tick, "name": name} for tick, name in enumerate(misleading_names)]
    text = json.dumps({"map": [[1]], "packets": packets}, **json_style).replace("\n", "\r\n")
    Path("a.replay.json").write_text(text + "\n", "utf-8-sig")

    tiles, *pieces = read_replay(Path("a.replay.json"))
    assert tiles == [[1]]
    assert [json.loads(piece) for piece in pieces] == packets


@pytest.mark.parametrize(
    "content",
    [
        b"",
        b"{}",
        b'{"map": [[1]], "packets": []}',
        b'{"map": 3, "packets": [{}]}',
        b'{"map": [[1]], "packets": [{"player": 1}]}',
        b'{"map": [[1]], "packets": [{',
        b'{"map": [[1]], "packets": [{"border": 0, "player": 1}]}',
        b'{"map": [[1]], "packets": [{"border": 0, "player": {}, "npc": {}, "resource": []}]}',
        b'{"map": [[1]], "packets": [{"border": 0, "player": {}, "npc": {}, "resource": []},',
    ],
)
@pytest.mark.parametrize("is_compressed", [True, False])
def test_a_broken_replay_is_named(refuses, content, is_compressed):
    Path("bad.replay.lzma").write_bytes(lzma.compress(content, lzma.FORMAT_ALONE) if is_compressed else content)
    assert "bad.replay.lzma" in refuses("view", "bad.replay.lzma")
    assert not list(Path().glob("*.html"))
