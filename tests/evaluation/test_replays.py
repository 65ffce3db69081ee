import itertools
import json
import lzma
import pickle
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from PIL import Image

from agent_zoo.core.players.yardsticks import Yardstick
from agent_zoo.core.policies.policy_file import save_policy
from analysis.results.behaviour import behaviour_table
from analysis.viewer.scenes import AGENT_COLUMNS, scenes_of, scenes_of_replay
from curriculum_generation.definitions import make_task
from evaluation.replays.episode_recorder import ReplayRecorder
from evaluation.replays.replay_files import ReplayMetadata, metadata_path, read_metadata, read_replay
from nmmo_sim.game import DeathCause, Event, Item, Skill
from nmmo_sim.games import GAMES as ALL_GAMES
from nmmo_sim.reference.package import replay_helper
from nmmo_sim.settings import EnvSettings
from nmmo_sim.vector.engines import camera_of, make_worlds
from tests.helpers import HELDOUT, ROOT, SAMPLES, RunsOnLoad, assert_frames_equal, drive, make_policy, rules

SMALL = ("--env.num-agents", 12, "--env.num-npcs", 20, "--env.max-episode-length", 20, "--env.num-maps", 2)
TEN_GAMES = [name for name in ALL_GAMES if not name.startswith("meta:")]


def test_the_native_engines_packets_equal_nmmos_and_recording_changes_nothing():
    game = rules(num_agents=40, num_npcs=120, max_episode_length=110, death_fog_tick=85, map_size=80, spawn_immunity=5)
    ours, theirs = (make_worlds(game, 1, engine, "serial") for engine in ("native", "nmmo"))
    cameras, text = [camera_of(ours), camera_of(theirs)], set()
    for frame, nmmos, unrecorded in zip(*(drive(w, 1, 116) for w in (ours, theirs, make_worlds(game, 1))), strict=True):
        assert_frames_equal(frame, nmmos)
        assert_frames_equal(frame, unrecorded)
        packet, expected = (camera.packet() for camera in cameras)
        assert packet == expected, frame.worlds
        text |= {
            f"{kind} {key}"
            for kind in ("npc", "player")
            for e in packet[kind].values()
            for key in (*e["history"], e["alive"], *e["inventory"]["equipment"])
        }
        text |= {key for key, value in packet.items() if value}
    assert {"npc attack", "player attack", "npc False", "player False", "player held", "market", "resource"} <= text
    first, second = (camera.overview() for camera in cameras)
    np.testing.assert_array_equal(first.tiles, second.tiles)
    assert sorted(first.entities.tolist()) == sorted(second.entities.tolist())


QUICK_FOG = {"DEATH_FOG_ONSET": 2, "DEATH_FOG_SPEED": 2.3}
FRAIL = {"PLAYER_BASE_HEALTH": 30, "COMBAT_SPAWN_IMMUNITY": 0}
HUNGRY = {"RESOURCE_BASE": 40, "RESOURCE_DEPLETION_RATE": 9, "RESOURCE_STARVATION_RATE": 30}
# A game, its settings, and what must come up in it
GAMES = [
    ("race_to_center", {"rules": HUNGRY}, {"revived", DeathCause.HUNGER}),
    ("race_to_center", {"rules": QUICK_FOG}, {"revived", DeathCause.FOG}),
    ("comm_together", {"num_agents": 32, "rules": FRAIL | {"MAP_CENTER": 32}}, {"revived", DeathCause.AGENT}),
    (
        "protect_the_king",
        {"num_agents": 32, "team_size": 4, "rules": HUNGRY | {"PLAYER_HEALTH_INCREMENT": 2}},
        {DeathCause.KING_DIED},
    ),
    ("king_of_the_hill", {"rules": QUICK_FOG}, {DeathCause.FOG}),
    ("sandwich", {"rules": FRAIL}, {DeathCause.NPC}),
    ("radio_raid", {"num_agents": 48, "difficulty": 50}, set()),
    ("team_battle", {"rules": {"PROGRESSION_SYSTEM_ENABLED": False, "RESOURCE_SYSTEM_ENABLED": False}}, set()),
    ("survive", {"rules": {"PROGRESSION_BASE_LEVEL": 3, "IMMORTAL": True} | QUICK_FOG}, set()),
]


def compare_packets(game, ticks, driver):
    """Gives the causes of death that came up, and "revived" if anyone was."""
    both, seen = [make_worlds(game, 1, engine, "serial") for engine in ("native", "nmmo")], set()
    ours, theirs = map(camera_of, both)
    for frame, _ in zip(*(drive(worlds, 1, ticks, driver) for worlds in both), strict=True):
        assert ours.packet() == theirs.packet(), frame.worlds["tick"]
        seen |= {*frame.agents["cause"].tolist(), *["revived"] * frame.agents["revived"].any().item()}
    return seen


@pytest.mark.parametrize(("game", "settings", "wanted"), GAMES)
def test_packets_equal_nmmos_in_other_games_and_under_other_rules(game, settings, wanted):
    small = {"num_agents": 16, "num_npcs": 20, "num_maps": 1, "max_episode_length": 34}
    driver = "random" if game == "protect_the_king" else "tactician"  # whose teams would starve as one
    assert wanted <= compare_packets(rules(game=game, **small | settings), 38, driver)


@pytest.mark.cluster
@pytest.mark.parametrize("driver", ["adventurer", "tactician"])
@pytest.mark.parametrize("game", TEN_GAMES)
def test_packets_equal_nmmos_over_longer_games(game, driver):
    tasks = HELDOUT.for_games(EnvSettings(game=game)).tasks
    compare_packets(rules(tasks=tasks, game=game, num_agents=48, num_maps=1, max_episode_length=140), 150, driver)


@pytest.fixture
def folder():
    Path("pool").mkdir()
    for name in ("one", "<b>two"):
        save_policy(make_policy(), Path(f"pool/{name}.pt"))
    return Path("pool")


def test_nmmo_opens_a_replay_from_either_engine(succeeds, folder):
    for engine in ("native", "nmmo"):
        succeeds("train", "-m", "replay", "-p", folder, *SMALL, "--engine", engine, "--train.seed", 7)
    paths = sorted(folder.glob("*.lzma"))
    assert all(re.fullmatch(r"replay_seed_7_\d{8}_\d{6}(_2)?\.replay\.lzma", path.name) for path in paths)
    ours, theirs = (replay_helper.FileReplayHelper.load(str(path)) for path in paths)
    assert (ours.map, ours.packets) == (theirs.map, theirs.packets)
    tiles, *packets = read_replay(paths[0])
    assert (ours.map, ours.packets) == (tiles, list(map(json.loads, packets)))
    metadata = read_metadata(metadata_path(paths[0]))
    assert len(ours) == 21 == metadata.tick + 1
    assert {p["base"]["name"] for p in ours.packets[0]["player"].values()} == {
        f"{a.policy}_{i}" for i, a in metadata.agents.items()
    }
    assert {agent.policy for agent in metadata.agents.values()} == {"one", "<b>two"}


def test_with_a_task_all_have_it_and_play_stops_once_the_living_have_completed_it(succeeds, refuses, folder):
    Path("t.yaml").write_text("- {predicate: TickGE, args: {num_tick: [900, 6]}}")
    flags = ("train", "-m", "replay", "-p", folder, *SMALL, "-c", "t.yaml")
    succeeds(*flags, "-t", 1, "--gif", "short.gif")
    metadata = read_metadata(next(folder.glob("replay_seed_1_task_1_*.metadata.json")))
    assert (metadata.tick, {agent.task for agent in metadata.agents.values()}) == (
        6,
        {make_task("TickGE", num_tick=6).name},
    )
    assert [p for _, agent, p in metadata.progress if agent == 3] == pytest.approx(np.arange(1, 7) / 6, abs=1e-4)
    assert Image.open("short.gif").n_frames == 4
    assert "from 0 to 1" in refuses(*flags, "-t", 2)
    assert "It fits 2" in refuses(*flags, "-t", "TickGE")


@pytest.mark.parametrize("engine", ["native", "nmmo"])
def test_a_replay_of_a_team_game_seats_whole_teams(succeeds, folder, engine):
    flags = ("--game", "team_battle", "--env.team-size", 3, "--rule", "PLAYER_BASE_HEALTH=70", "--engine", engine)
    succeeds("train", "-m", "replay", "-p", folder, *SMALL, *flags, "--gif", "teams.gif")
    setting, first, *_ = scenes_of_replay(next(folder.glob("*.lzma")))
    seated = {(agent["team"], agent["policy"]) for agent in setting["agents"].values()}
    assert sorted(team for team, _ in seated) == [0, 1, 2, 3]
    assert sorted(policy for _, policy in seated) == ["<b>two", "<b>two", "one", "one"]
    assert setting["most"]["health"] == 70 == first["agents"][AGENT_COLUMNS.index("health")]
    assert Image.open("teams.gif").n_frames == 11


def test_what_cannot_be_recorded_is_refused(refuses, folder):
    replay = ("train", "-m", "replay", "-p", folder, *SMALL)
    assert "takeru cannot play comm_together" in refuses(*replay, "--game", "comm_together", "--env.team-size", 3)
    assert "cannot play radio_raid" in refuses("watch", folder, "--game", "radio_raid")
    assert "never split" in refuses(*replay, "--game", "team_tasks", "--env.team-size", 12)
    assert "draws none" in refuses(*replay, "--game", "survive", "-t", 0)
    assert "cannot be given in survive" in refuses(*replay, "--game", "survive,tasks", "-t", 0)
    assert sorted(path.suffix for path in folder.iterdir()) == [".pt", ".pt"]


def test_conditioning_on_team_tasks_and_on_a_games_own_keeps_unlike_games_apart(succeeds, folder):
    condition = ("condition", folder, *SMALL, "--no-replays")
    succeeds(*condition, "--game", "team_tasks", "--env.team-size", 3, "-t", 0)
    for rate in (40, 50):
        succeeds(*condition, "--game", "race_to_center", "--rule", f"RESOURCE_DEPLETION_RATE={rate}")
    succeeds("behaviour", folder)
    table = pl.read_csv(folder / "task_conditioning.tsv", separator="\t").sort("0_GAME")
    assert [game.split(",")[0] for game in table["0_GAME"]] == ["race_to_center", "race_to_center", "team_tasks"]
    assert table["0_NAME"][2].endswith("reward_to:team")
    assert table["AGENT_CULLED"][0] > 0
    assert table["2_AGENT_LIFESPAN_AVG"][0] == 20  # the revived play on


def test_scenes_show_the_engines_own_fog_and_holder():
    game = rules(game="king_of_the_hill", num_agents=16, rules={"DEATH_FOG_ONSET": 9, "DEATH_FOG_SPEED": 1 / 9})
    recording, holders = ReplayRecorder({"p": Yardstick("tactician", 0)}, game, "native", 1), set()
    scenes = scenes_of(recording.tiles, recording.packets(), recording.metadata, "")
    next(scenes)
    for tick, scene in enumerate(itertools.takewhile(lambda scene: "fog" in scene, scenes)):
        overview = recording._camera.overview()
        by_ring = overview.fog.diagonal()[:70]
        assert scene["fog"] == (by_ring[by_ring > 0].tolist() if tick >= 9 else [])
        assert scene["holder"] == overview.holder
        holders.add(scene["holder"])
    assert len(holders) > 1


def test_a_replay_with_version_2_metadata_opens():
    setting, *ticks, ending = scenes_of_replay(SAMPLES / "replay_v2" / "kings.replay.lzma")
    assert [agent for agent, facts in setting["agents"].items() if facts["king"]] == [1, 5]
    assert DeathCause.KING_DIED in [death["cause"] for scene in ticks for death in scene["deaths"]]
    assert ending["winners"] == [1, 2, 3, 4]


@pytest.mark.parametrize("chunk", [7, 1 << 20])
@pytest.mark.parametrize("style", [{}, {"indent": 1, "sort_keys": True}, {"ensure_ascii": False}])
def test_a_replay_is_cut_into_its_packets_however_it_is_laid_out(monkeypatch, chunk, style):
    monkeypatch.setattr("evaluation.replays.replay_files._CHUNK", chunk)
    packets = [{"border": tick, "name": name} for tick, name in enumerate(['{"border":', "é]}", "border"])]
    text = json.dumps({"map": [[1]], "packets": packets}, **style).replace("\n", "\r\n")
    Path("a.replay.json").write_text(text + "\n", "utf-8-sig")
    tiles, *read = read_replay(Path("a.replay.json"))
    assert (tiles, list(map(json.loads, read))) == ([[1]], packets)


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
@pytest.mark.parametrize("packed", [True, False])
def test_a_broken_replay_is_named(refuses, content, packed):
    Path("bad.replay.lzma").write_bytes(lzma.compress(content, lzma.FORMAT_ALONE) if packed else content)
    assert "bad.replay.lzma" in refuses("view", "bad.replay.lzma")
    assert not list(Path().glob("*.html"))


def test_the_behaviour_table_by_hand():
    def event(tick, agent, kind, type_=0, level=0, number=0):
        return [tick, agent, kind, type_, level, number, 0, 0]

    events = [event(30, 1, Event.AGENT_CULLED), *(event(t, 1, Event.GO_FARTHEST, number=t) for t in (1, 2, 6))]
    events += [event(5, 1, Event.SCORE_HIT, Skill.MAGE)] * 13 + [event(9, -4, Event.PLAYER_KILL)]
    events += [event(t, 2, Event.LEVEL_UP, Skill.FISHING, level) for t, level in ((7, 2), (9, 3))]
    events += [event(8, agent, Event.HARVEST_ITEM, Item.RATION, 1, 1) for agent in (2, 2, 3)]
    agents = {agent: {"policy": "p", "task": task} for agent, task in ((2, "A"), (1, "A"), (3, "B"))}
    a, b = behaviour_table([ReplayMetadata(tick=100, agents=agents, events=events)]).to_dicts()
    expected = {"0_NAME": "A", "1_COUNT": 2, "2_AGENT_LIFESPAN_AVG": 65, "2_AGENT_LIFESPAN_SD": 35}
    expected |= {
        "3_PROGRESS_TO_CENTER_AVG": 3,
        "3_PROGRESS_TO_CENTER_SD": 3,
        "4_NORM_ATTACK": 0.1,
        "4_NORM_HARVEST": 2 / 130,
    }
    expected |= {
        "LEVEL_Fishing": 2,
        "LEVEL_Mage": 1,
        "ATTACK_NUM_Mage": 6.5,
        "HARVEST_ITEM_Ration": 1,
        "PLAYER_KILL": 0,
    }
    assert {key: a[key] for key in expected} == expected
    assert (b["2_AGENT_LIFESPAN_AVG"], b["4_NORM_HARVEST"]) == (100, 0.01)


def test_nmmos_own_metadata_gives_the_table_that_ours_does_and_its_replay_opens(succeeds):
    tasks = [make_task("EquipItem", item="Hat", level=1, num_agent=1), make_task("TickGE", num_tick=99)]
    game = rules(tasks=tasks, num_agents=16, num_npcs=30, max_episode_length=50)
    recording = ReplayRecorder({"p": Yardstick("random", 0)}, game, "nmmo", 1)
    realm = recording._worlds.worlds[0].env.realm
    (helper := realm.record_replay(replay_helper.FileReplayHelper())).reset()
    lifespans = [tick for frame in recording.frames() for tick in frame.agents["tick"][frame.ended]]
    helper.save("theirs")
    succeeds("behaviour", ".")
    table = pl.read_csv("task_conditioning.tsv", separator="\t")
    assert Path("task_conditioning.tsv").read_text() == behaviour_table([recording.metadata]).write_csv(
        separator="\t", float_precision=6
    )
    assert (table["1_COUNT"] * table["2_AGENT_LIFESPAN_AVG"]).sum() == pytest.approx(sum(lifespans))
    assert len(set(lifespans)) > 1
    succeeds("view", "theirs.replay.json")
    assert Path("theirs.replay.html").exists()


def test_a_metadata_pickle_is_never_run(refuses):
    Path("a.metadata.pkl").write_bytes(pickle.dumps({"task": RunsOnLoad()}))
    assert "a.metadata.pkl" in refuses("behaviour", ".")
    assert not Path("marker").exists()


def test_upstreams_two_scripts(folder):
    for script, *flags in (
        ("run_task_conditioning", "-t", "0", "-t", "OccupyTile", "-r", "2", "--no-replays"),
        ("proc_task_cond_result",),
    ):
        subprocess.run([sys.executable, ROOT / "analysis" / f"{script}.py", folder, *flags], check=True)
    table = pl.read_csv(folder / "task_conditioning.tsv", separator="\t")
    assert [(name.split("_")[1], count) for name, count in table["0_NAME", "1_COUNT"].rows()] == [
        ("OccupyTile", 256),
        ("TickGE", 256),
    ]
