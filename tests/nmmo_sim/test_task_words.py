"""Tasks in plain words."""

import pytest

from curriculum_generation.builtin import BUILTIN_SETS
from curriculum_generation.definitions import make_task
from nmmo_sim.games import king_of_the_hill
from nmmo_sim.tasks.definition import SIGNATURES, Predicate, Sum, Task
from nmmo_sim.tasks.words import task_in_words


@pytest.mark.parametrize(
    ("task", "words"),
    [
        (make_task("EquipItem", item="Pickaxe", level=3, num_agent=1), "Equip a pickaxe of level 3"),
        (make_task("HarvestItem", item="Arrow", level=1, quantity=20), "Harvest 20 arrows of level 1"),
        (make_task("TickGE", num_tick=1024), "Survive for 1,024 ticks"),
        (make_task("CountEvent", event="EAT_FOOD", N=1), "Eat once"),
        (make_task("CanSeeAgent", target="left_team_leader"), "See the leader of the team to the left"),
        (Task("Camp", {"my_level": 2}, Sum((0.5,))), "Camp (my_level:2)"),
        (Task("TickGE", {"ticks": 2}, Sum((0.5,)), reward_to="team"), "TickGE (ticks:2), as a team"),
    ],
)
def test_a_task_and_its_name_give_the_same_words(task, words):
    assert task_in_words(task) == task_in_words(task.name) == words


def test_no_two_built_in_tasks_have_the_same_words_and_none_is_left_as_code():
    tasks = {task.name: task for make_tasks in BUILTIN_SETS.values() for task in make_tasks()}
    words = [task_in_words(name) for name in tasks]
    assert words == [task_in_words(task) for task in tasks.values()]
    assert len(set(words)) == len(words)
    assert not [sentence for sentence in words if set(sentence) & set("_:(")]


@pytest.mark.parametrize("name", SIGNATURES)
def test_every_value_of_every_predicate_has_words(name):
    choices = {key: allowed if isinstance(allowed, tuple) else (3,) for key, allowed in SIGNATURES[name].items()}
    first = {key: values[0] for key, values in choices.items()}
    for args in [first, *(first | {key: value} for key, values in choices.items() for value in values)]:
        assert "(" not in task_in_words(make_task(name, **args).name)


def test_a_renamed_predicate_is_said_by_its_goal_and_a_games_own_is_to_win():
    assert task_in_words(Task("Rich", {}, Predicate("HoardGold", {"amount": 5}))) == "Hold 5 gold"
    assert task_in_words(king_of_the_hill.GAME.task) == "Win the game"
    assert task_in_words("anything else") == "anything else"
