"""A setting that has no effect is named, and does not set an evaluation apart."""

from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

import nmmo_lab
from agent_zoo.core.policies.policy_file import save_policy
from curriculum_generation.definitions import make_task
from evaluation.formats.provenance import Provenance
from evaluation.settings import training_changes
from nmmo_sim.settings import EnvSettings
from nmmo_sim.tasks.definition import Task
from tests.evaluation.support import env_flags
from tests.helpers import make_policy
from tests.support.results import table

HILL = {"game": "king_of_the_hill", "num_agents": 16, "max_episode_length": 3, "num_maps": 1}
IDLE = {"num_npcs": 8, "map_size": 128}
EVALUATE = ("evaluate", ".", "pve", "-n", 1, "--yardstick", "random", *env_flags(HILL))


@pytest.mark.parametrize(
    "command",
    [
        EVALUATE,
        ("watch", "played", "--gif", "a.gif", *env_flags(HILL)),
        ("record", "random", "-n", 1, *env_flags(HILL)),
        ("train", "-m", "replay", "-p", "played", *env_flags(HILL)),
    ],
    ids=["evaluate", "watch", "record", "replay"],
)
def test_each_command_names_the_settings_without_effect_once(succeeds, command):
    Path("played").mkdir()
    save_policy(make_policy("takeru"), Path("played/a.pt"))
    output = succeeds(*command, *env_flags(IDLE))
    assert "env.num_npcs has no effect in king_of_the_hill, since it needs the NPC system" in output
    assert "env.map_size has no effect in king_of_the_hill, since the game sets it to 40" in output
    assert output.count("no effect") == 2
    assert "env.num_npcs 8" not in output


def test_record_says_that_a_game_with_a_goal_draws_no_tasks(succeeds):
    assert "heldout, have no effect" in succeeds("record", "random", "-n", 1, "-c", "heldout", *env_flags(HILL))


def test_every_call_from_python_names_them(caplog):
    for _ in range(2):
        nmmo_lab.evaluate([], "pve", episodes=1, yardsticks=["random"], env=HILL | IDLE, quiet=True)
    assert caplog.text.count("env.map_size has no effect") == 2
    with pytest.warns(UserWarning, match="num_npcs in king_of_the_hill"):
        nmmo_lab.parallel_env(**HILL, **IDLE).close()


def test_evaluations_that_differ_only_in_them_are_pooled_but_a_seed_counts_once(succeeds):
    assert "no effect" not in succeeds(*EVALUATE, "-s", 1)
    succeeds(*EVALUATE, "-s", 2, "--env.num-npcs", 8)
    succeeds(*EVALUATE, "-s", 3, "--env.map-size", 128, "--env.team-size", 8)
    assert "num_npcs" not in succeeds("summarize", ".")
    assert table("win_rates")["episodes"].to_list() == [3]

    succeeds(*EVALUATE, "-s", 1, "--env.num-npcs", 8)
    succeeds(*EVALUATE, "-s", 4, "--env.map-size", 40)
    succeeds("summarize", ".")
    assert sorted(table("win_rates")["episodes"]) == [1, 1, 3]


def test_a_policy_has_not_trained_on_another_game_because_of_them():
    trained = EnvSettings(**HILL, num_npcs=8).model_dump(mode="json")
    assert training_changes(trained, EnvSettings(**HILL)) == ""
    assert "env.num_npcs 8 (here 256)" in training_changes(trained, EnvSettings(**HILL | {"game": "survive"}))


def as_version_1(record):
    return Provenance(**record.model_dump(exclude={"in_effect", "agent_code", "goal_code"}) | {"version": 1})


_PLAYED = st.fixed_dictionaries(
    {
        "game": st.sampled_from(["king_of_the_hill", "survive"]),
        "num_npcs": st.sampled_from([8, 256]),
        "code": st.sampled_from([None, "1", "2"]),
        "ticks": st.sampled_from([5, 50]),
    }
)


def record_of(played):
    env = EnvSettings(game=played["game"], num_npcs=played["num_npcs"])
    agent_code = {"a": played["code"]} if played["code"] else {}
    goal = make_task("TickGE", num_tick=played["ticks"]).goal
    record = Provenance.of("pve", {"a": "file"}, [Task("Live", {}, goal)], env, agent_code)
    return Provenance.model_validate_json(record.model_dump_json())


@given(_PLAYED, _PLAYED)
def test_records_differ_exactly_in_what_was_played_and_an_old_one_in_what_it_recorded(first, second):
    changed = {key for key in first if first[key] != second[key]}
    without_effect = {"num_npcs"} if first["game"] == "king_of_the_hill" else set()
    ours, theirs = record_of(first), record_of(second)

    assert bool(ours.differences(theirs)) == bool(theirs.differences(ours)) == bool(changed - without_effect)
    for other in (theirs, as_version_1(theirs)):
        assert bool(as_version_1(ours).differences(other)) == bool(changed - {"code"})
        assert bool(other.differences(as_version_1(ours))) == bool(changed - {"code"})
    assert (ours.unknown_code(), as_version_1(ours).unknown_code()) == ([], ["agents"])
