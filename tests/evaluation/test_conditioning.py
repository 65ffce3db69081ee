"""Giving every agent one task with `condition`, and the table of what they did, which `behaviour` makes."""

import pickle
import subprocess
import sys
from pathlib import Path

import polars as pl
import pytest

from agent_zoo.core.players.yardsticks import Yardstick
from agent_zoo.core.policies.policy_file import save_policy
from analysis.results.behaviour import behaviour_table
from curriculum_generation.definitions import make_task
from evaluation.replays.episode_recorder import ReplayRecorder
from evaluation.replays.replay_files import ReplayMetadata
from nmmo_sim.game import Event, Item, Skill
from nmmo_sim.reference.package import replay_helper
from tests.evaluation.support import env_flags
from tests.helpers import ROOT, RunsOnLoad, make_policy, make_world_config

TABLE = Path("task_conditioning.tsv")


def save_two_policies():
    for name in ("one", "<b>two"):
        save_policy(make_policy(), Path(f"{name}.pt"))


def test_conditioning_works_on_team_tasks_and_on_a_games_own_and_keeps_unlike_games_apart(succeeds):
    save_two_policies()
    small_game = env_flags({"num_agents": 12, "num_npcs": 20, "max_episode_length": 20, "num_maps": 2})
    condition = ("condition", ".", *small_game, "--no-replays")
    succeeds(*condition, "--game", "team_tasks", "--env.team-size", 3, "-t", 0)
    for rate in (40, 50):
        succeeds(*condition, "--game", "race_to_center", "--rule", f"RESOURCE_DEPLETION_RATE={rate}")
    succeeds("behaviour", ".")

    rows = pl.read_csv(TABLE, separator="\t").sort("0_GAME").to_dicts()
    assert [row["0_GAME"].split(",")[0] for row in rows] == ["race_to_center", "race_to_center", "team_tasks"]
    race, _, team_tasks = rows
    assert team_tasks["0_NAME"].endswith("reward_to:team")
    # Agents died in the race, but were revived and played on to the end.
    assert race["AGENT_CULLED"] > 0
    assert race["2_AGENT_LIFESPAN_AVG"] == 20


def event(tick, agent, kind, type_=0, level=0, number=0):
    """Return a row of `ReplayMetadata.events`, with no gold and no target."""
    return [tick, agent, kind, type_, level, number, 0, 0]


def test_the_behaviour_table_matches_one_worked_out_from_its_events():
    events = [
        event(30, 1, Event.AGENT_CULLED),
        *[event(tick, 1, Event.GO_FARTHEST, number=tick) for tick in (1, 2, 6)],
        *[event(5, 1, Event.SCORE_HIT, Skill.MAGE)] * 13,
        event(9, -4, Event.PLAYER_KILL),  # by an NPC
        event(7, 2, Event.LEVEL_UP, Skill.FISHING, level=2),
        event(9, 2, Event.LEVEL_UP, Skill.FISHING, level=3),
        *[event(8, agent, Event.HARVEST_ITEM, Item.RATION, level=1, number=1) for agent in (2, 2, 3)],
    ]
    agents = {agent: {"policy": "p", "task": task} for agent, task in {2: "A", 1: "A", 3: "B"}.items()}
    task_a, task_b = behaviour_table([ReplayMetadata(tick=100, agents=agents, events=events)]).to_dicts()

    expected = {
        "0_NAME": "A",
        "1_COUNT": 2,
        "2_AGENT_LIFESPAN_AVG": 65,
        "2_AGENT_LIFESPAN_SD": 35,
        "3_PROGRESS_TO_CENTER_AVG": 3,
        "3_PROGRESS_TO_CENTER_SD": 3,
        "4_NORM_ATTACK": 0.1,
        "4_NORM_HARVEST": 2 / 130,
        "LEVEL_Fishing": 2,
        "LEVEL_Mage": 1,
        "ATTACK_NUM_Mage": 6.5,
        "HARVEST_ITEM_Ration": 1,
        "PLAYER_KILL": 0,
    }
    assert {column: task_a[column] for column in expected} == expected
    assert task_b["2_AGENT_LIFESPAN_AVG"] == 100
    assert task_b["4_NORM_HARVEST"] == 0.01


@pytest.mark.slow
def test_nmmos_own_metadata_gives_the_same_table_as_ours_and_its_replay_opens(succeeds):
    tasks = [make_task("EquipItem", item="Hat", level=1, num_agent=1), make_task("TickGE", num_tick=99)]
    world_config = make_world_config(tasks=tasks, num_agents=16, num_npcs=30, max_episode_length=50)
    recorder = ReplayRecorder({"p": Yardstick("random", 0)}, world_config, "nmmo", seed=1)
    # nmmo's recorder films the same episode as ours.
    realm = recorder._worlds.worlds[0].env.realm
    nmmos_recorder = realm.record_replay(replay_helper.FileReplayHelper())
    nmmos_recorder.reset()
    lifespans = [tick for frame in recorder.frames() for tick in frame.agents["tick"][frame.ended]]
    assert len(set(lifespans)) > 1
    nmmos_recorder.save("theirs")

    succeeds("behaviour", ".")
    assert TABLE.read_text() == behaviour_table([recorder.metadata]).write_csv(separator="\t", float_precision=6)
    table = pl.read_csv(TABLE, separator="\t")
    assert (table["1_COUNT"] * table["2_AGENT_LIFESPAN_AVG"]).sum() == pytest.approx(sum(lifespans))

    succeeds("view", "theirs.replay.json")
    assert Path("theirs.replay.html").exists()


def test_a_metadata_pickle_is_never_run(refuses):
    Path("a.metadata.pkl").write_bytes(pickle.dumps({"task": RunsOnLoad()}))
    assert "a.metadata.pkl" in refuses("behaviour", ".")
    assert not Path("marker").exists()


@pytest.mark.slow
def test_the_two_scripts_with_upstreams_names_make_the_table():
    def run_script(name, *flags):
        subprocess.run([sys.executable, ROOT / "analysis" / name, ".", *flags], check=True)

    save_two_policies()
    run_script("run_task_conditioning.py", "-t", "0", "-t", "OccupyTile", "-r", "2", "--no-replays")
    run_script("proc_task_cond_result.py")
    rows = pl.read_csv(TABLE, separator="\t")["0_NAME", "1_COUNT"].rows()
    lives_by_predicate = [(task.split("_")[1], num_lives) for task, num_lives in rows]
    assert lives_by_predicate == [("OccupyTile", 256), ("TickGE", 256)]
