"""The built-in sets of tasks, their vectors from `structure-1`, and upstream's task files."""

import hashlib
import pickle
import re
from pathlib import Path

import dill
import numpy as np
import pytest

from curriculum_generation.builtin import BUILTIN_SETS
from curriculum_generation.curriculum import FILE_ENCODER, load_curriculum
from curriculum_generation.definitions import make_task
from curriculum_generation.structure_encoder import STRUCTURE_ENCODER, encode_structure
from nmmo_common.errors import UserError
from nmmo_sim.game import MAX_AGENTS, Event
from nmmo_sim.reference.task_specs import to_task_spec
from nmmo_sim.vector.engines import make_worlds
from tests.helpers import HELDOUT, RunsOnLoad, drive, make_world_config, reference


@pytest.mark.parametrize(("name", "size"), [("training", 1298), ("heldout", 63), ("sample_eval", 24)])
def test_builtin_sets_equal_upstreams(succeeds, name, size):
    listing = succeeds("tasks", "list", name, "--tsv")
    assert len(listing.splitlines()) == size + 1
    assert listing == reference("tasks", f"{name}.tsv").read_text()


def task_names(set_name):
    return [task.name for task in BUILTIN_SETS[set_name]()]


@pytest.mark.parametrize("set_name", BUILTIN_SETS)
def test_no_two_tasks_of_a_set_share_a_name(set_name):
    names = task_names(set_name)
    assert len(set(names)) == len(names)


def test_the_sets_derived_from_training_keep_its_order():
    training = task_names("training")
    heldout = task_names("heldout")
    assert task_names("training_balanced") == training
    assert task_names("training_unseen") == [name for name in training if name not in heldout]
    assert len(task_names("training_unseen")) == 1298 - 19


def test_the_staged_set_has_fifty_tasks_and_ends_with_the_largest():
    tasks = list(BUILTIN_SETS["staged"]())
    assert len(tasks) == 50
    amounts = [list(task.args.values())[-1] for task in tasks if task.category == "stage 5"]
    assert amounts == [500, 50, 50, 30, 30, 20, 10, 10, 10, 10]


def test_a_task_has_the_name_that_nmmo_gives_it():
    tasks = load_curriculum("training").tasks
    assert [to_task_spec(task).name for task in tasks] == [task.name for task in tasks]


def test_practice_eating_pays_by_the_meal():
    meals = np.zeros(MAX_AGENTS + 1)  # by id
    checked = set()
    worlds = make_worlds(make_world_config(tasks=[make_task("PracticeEating")]), 1)
    for frame in drive(worlds, 1, 120):
        np.add.at(meals, frame.events["entity"][frame.events["event"] == Event.EAT_FOOD], 1)
        eaten = meals[frame.agents["id"]]
        expected = np.minimum(0.06 * eaten + 0.1 * (eaten >= 1) + 0.3 * (eaten >= 3), 1)
        np.testing.assert_allclose(frame.agents["progress"], expected)
        checked |= set(eaten)
    assert checked >= set(range(12))


@pytest.mark.parametrize(
    ("label", "args", "message"),
    [
        ("TickGe", {}, "Did you mean 'TickGE'"),
        ("CountEvent", {"event": "EAT_FOD", "N": 1}, "Did you mean 'EAT_FOOD'"),
        ("CountEvent", {"event": "EAT_FOOD", "N": 0}, "N is 0, and should be a number above 0"),
        ("CountEvent", {"event": "EAT_FOOD"}, "needs a value for N"),
        ("HoardGold", {"amont": 1}, "Did you mean 'amount'"),
        ("PracticeSkillWithTool", {"skill": "Mage"}, "takes the arguments (skill, exp)"),
    ],
)
def test_a_bad_task_is_refused_by_name(label, args, message):
    with pytest.raises(UserError, match=re.escape(message)):
        make_task(label, **args)


def test_like_tasks_are_near_and_unlike_ones_far():
    def item_task(label, item, level, quantity):
        return make_task(label, item=item, level=level, quantity=quantity)

    further_and_further = [
        item_task("HarvestItem", "Arrow", 2, 3),
        item_task("HarvestItem", "Arrow", 2, 4),
        item_task("HarvestItem", "Arrow", 6, 4),
        item_task("HarvestItem", "Runes", 6, 4),
        item_task("ListItem", "Hat", 6, 4),
    ]
    vectors = encode_structure([*further_and_further, make_task("TickGE", num_tick=1024)], 2048).astype(float)
    cosine = vectors @ vectors[0] / np.linalg.norm(vectors, axis=1) / np.linalg.norm(vectors[0])
    assert (np.diff(cosine[:5]) < 0).all()
    assert cosine[1] > 0.95
    assert abs(cosine[-1]) < 0.1


def test_every_task_has_a_vector_of_its_own_which_does_not_depend_on_the_other_tasks():
    tasks = list({task.name: task for task in load_curriculum("training").tasks + HELDOUT.tasks}.values())
    vectors = encode_structure(tasks, 2048)
    assert len(np.unique(vectors, axis=0)) == len(tasks) == 1298 + 44
    np.testing.assert_array_equal(encode_structure(tasks[700:701], 2048)[0], vectors[700])


def test_the_vectors_that_policies_were_trained_on_never_change():
    vectors = encode_structure(load_curriculum("training").tasks + HELDOUT.tasks, 64)
    assert STRUCTURE_ENCODER == "structure-1"
    assert hashlib.sha256(vectors.tobytes()).hexdigest()[:16] == "59619f4cc65dfe66"


def test_upstreams_task_files_load_with_their_vectors():
    path = reference("tasks", "heldout_task_with_embedding.pkl")
    heldout = load_curriculum(path)
    assert heldout.tasks == HELDOUT.tasks
    upstreams_vectors = [spec.embedding for spec in dill.loads(path.read_bytes())]
    np.testing.assert_array_equal(heldout.vectors(FILE_ENCODER, 2048), upstreams_vectors)
    with pytest.raises(UserError, match="2048 wide, but task_size is 64"):
        heldout.vectors(FILE_ENCODER, 64)
    custom = load_curriculum(reference("tasks", "custom_curriculum_with_embedding.pkl"))
    assert {"PracticeEating", "PracticeInventoryManagement"} < {task.label for task in custom.tasks}


@pytest.mark.parametrize(
    "content", [b"", b"name\tweight\n", pickle.dumps([RunsOnLoad()]), pickle.dumps({"a": 1}), pickle.dumps([])]
)
def test_a_bad_task_file_is_refused_by_name_and_not_run(refuses, content):
    Path("my tasks.pkl").write_bytes(content)
    assert "my tasks.pkl" in refuses("tasks", "list", "my tasks.pkl")
    assert not Path("marker").exists()
