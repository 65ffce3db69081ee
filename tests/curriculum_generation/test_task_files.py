"""Task files: reading YAML and Python, refusing bad ones, checking tasks, and exporting them."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from curriculum_generation.checking.bounds import progress_range
from curriculum_generation.checking.limits import GameLimits
from curriculum_generation.curriculum import load_curriculum
from curriculum_generation.definitions import make_task
from curriculum_generation.meanings import MEANINGS
from curriculum_generation.task_data import read_entry, task_to_entry
from nmmo_sim.settings import EnvSettings
from nmmo_sim.tasks.definition import MAX_TERMS, SIGNATURES, Clip, Product, Sum, Task, Threshold, walk_goal
from nmmo_sim.vector.engines import make_worlds
from tests.helpers import HELDOUT, ROOT, assert_frames_equal, code_blocks, drive, make_world_config, start

FILE = """\
version: 1
tasks:
  - predicate: CountEvent
    args: {event: [EAT_FOOD, DRINK_WATER], N: [3, 1e1]}
    weight: 2.5e-1
    category: café
  - name: PracticeSkillWithTool
    args: {skill: Fishing, exp: 50}
    goal:
      sum:
        - product: [0.3, {EquipItem: {item: Rod, level: 1, num_agent: 1}}]
        - product: [0.7, {GainExperience: {skill: $skill, experience: $exp, num_agent: 1}}]
"""


def test_a_yaml_file_gives_grids_composites_weights_and_categories():
    Path("my tâsks.yaml").write_text(FILE, encoding="utf-8-sig", newline="\r\n")
    *grid, composite = load_curriculum("my tâsks.yaml").tasks
    arguments = [tuple(task.args.values()) for task in grid]
    assert arguments == [("EAT_FOOD", 3), ("EAT_FOOD", 10), ("DRINK_WATER", 3), ("DRINK_WATER", 10)]
    assert {(task.weight, task.category) for task in grid} == {(0.25, "café")}
    assert composite == make_task("PracticeSkillWithTool", skill="Fishing", exp=50)


def test_a_name_that_the_terminal_cannot_show_is_escaped():
    Path("t.yaml").write_text("- {name: café 👨\u200d💻, goal: {TickGE: {}}}", encoding="utf-8")
    with start("tasks", "list", "t.yaml", env=os.environ | {"PYTHONIOENCODING": "ascii"}) as process:
        assert "caf\\xe9" in process.stdout.read()


def test_a_python_file_and_an_included_set_give_the_same_tasks():
    Path("a.yaml").write_text(
        "include: heldout\ntasks:\n  - {predicate: TickGE, args: {num_tick: [5, 1024]}, weight: 3}"
    )
    Path("a.py").write_text(
        "from curriculum_generation import tasks_from\n"
        "tasks = tasks_from(predicate='TickGE', args={'num_tick': range(5, 1025, 1019)}, weight=3)"
    )
    short, long = load_curriculum("a.py").tasks
    # The long task has the name of the included set's first, and so replaces it.
    assert load_curriculum("a.yaml").tasks == [long, *HELDOUT.tasks[1:], short]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "should have `tasks:`"),
        ("task: []", "Did you mean 'tasks'"),
        ("version: 3", "Upgrade"),
        ("include: [held_out]", "Did you mean 'heldout'"),
        ("tasks: []", "no task"),
        ("- TickGE", "entry 1: A task should hold"),
        ("- {predicate: TickGe}", "Did you mean 'TickGE'"),
        ("- {predicate: [1]}", "no predicate"),
        ("- {predicate: TickGE, wieght: 2}", "Did you mean 'weight'"),
        ("- {predicate: TickGE, weight: -1}", "0 or more"),
        ("- {predicate: TickGE, weight: .nan}", "should be a number"),
        ("- {predicate: TickGE, args: {num_tick: yes}}", "should be a number"),
        ("- {predicate: TickGE, args: {num_tick: []}}", "from 1 to 20,000"),
        ("- {predicate: TickGE}\n- {predicate: TickGE}", "entry 2: .* is already in entry 1"),
        ("- {predicate: PracticeSkillWithTool, args: {skill: Fish, exp: 1}}", "Did you mean 'Fishing'"),
        ("- {goal: 1}", "a `name` and a `goal`"),
        ("- {name: a, goal: {sum: []}}", "list of 1 to"),
        ("- {name: a, goal: {TickGE: {num_tick: $n}}}", "has no 'n'"),
        ("- {name: a, goal: {clip: {of: 1, low: 0}}}", "needs a value for high"),
        ("- {name: a, goal: " + "{sum: [" * 40 + "1" + "]}" * 40 + "}", "more than 32 terms"),
        ("- {predicate: OccupyTile, args: {row: &a " + str(list(range(200))) + ", col: *a}}", "from 1 to 20,000"),
        ("- {predicate: 'os:system', args: {a: 1}}", "pass --allow-import os"),
        ("- !!python/object/apply:os.mkdir [marker]", "not valid YAML"),
    ],
)
def test_a_bad_file_is_refused_with_its_name_and_the_fix(refuses, content, message):
    Path("bad.yaml").write_text(content)
    assert re.search(f"bad.yaml.*{message}", refuses("tasks", "list", "bad.yaml"))
    assert not Path("marker").exists()


PREDICATES = st.sampled_from(
    [
        make_task("CountEvent", event="EAT_FOOD", N=3).goal,
        make_task("CountEvent", event="DRINK_WATER", N=3).goal,
        make_task("TickGE", num_tick=7).goal,
        make_task("AllDead", target="left_team").goal,
    ]
)
NUMBERS = st.integers(-8, 8).map(lambda eighths: eighths / 8)


def goals_made_of(parts):
    several_parts = st.lists(parts, min_size=1, max_size=3).map(tuple)
    return st.one_of(
        several_parts.map(Sum),
        several_parts.map(Product),
        st.builds(Threshold, parts, NUMBERS),
        st.builds(Clip, parts, NUMBERS, NUMBERS),
    )


def is_small_enough(goal):
    return len(list(walk_goal(goal))) <= MAX_TERMS


GOALS = st.recursive(PREDICATES | NUMBERS, goals_made_of, max_leaves=6).filter(is_small_enough)


@given(GOALS)
def test_a_task_survives_being_written_as_data(goal):
    task = Task("Mine", {"a": 1}, goal, weight=2, category="x")
    assert read_entry(json.loads(json.dumps(task_to_entry(task)))) == [task]


def test_composites_are_equal_on_both_engines_and_stay_in_their_range():
    goals = []

    @given(GOALS)
    def collect(goal):
        goals.append(goal)

    collect()
    tasks = [Task(f"T{index}", {}, goal) for index, goal in enumerate(goals)]
    world_config = make_world_config(tasks=tasks, num_agents=64, num_npcs=0)
    native_frames = drive(make_worlds(world_config, 1, "native", "serial"), 1, 10)
    nmmo_frames = drive(make_worlds(world_config, 1, "nmmo", "serial"), 1, 10)
    for frame, nmmo_frame in zip(native_frames, nmmo_frames, strict=True):
        assert_frames_equal(frame, nmmo_frame)

    limits = GameLimits(EnvSettings().setups[0])
    bounds = np.clip([progress_range(goal, limits) for goal in goals], 0, 1)
    low, high = bounds[frame.agents["task"]].T
    progress = frame.agents["progress"]
    assert ((low <= progress) & (progress <= high)).all()
    assert len(np.unique(progress)) > 3


@pytest.mark.parametrize("name", ["training", "heldout", "sample_eval", "tutorial", "staged"])
def test_the_built_in_sets_pass_the_check(succeeds, name):
    assert "sound" in succeeds("tasks", "check", name)


def test_check_names_every_bad_task_and_why(refuses):
    Path("mine.py").write_text(
        "def fine(agents): return agents['gold'] / 9\n"
        "def late(agents): return 0.1 / (5 - int(agents.tick[0])) + 0 * agents.tick\n"
        "def single(agents): return 0.5\n"
        "def lost(agents): return agents.tick * float('nan')\n"
    )
    entries = [
        *(f"{{predicate: 'mine.py:{name}'}}" for name in ("fine", "late", "single", "lost", "absent")),
        "{predicate: HoardGold, args: {amont: 1}}",
        "{predicate: AttainSkill, args: {skill: Mage, level: 11, num_agent: 1}}",
        "{predicate: HarvestItem, args: {item: Hat, level: 1, quantity: 1}}",
        "{predicate: Success}",
        "{name: Half, goal: {product: [0.5, {TickGE: {num_tick: 9}}]}}",
    ]
    Path("t.yaml").write_text("".join(f"- {entry}\n" for entry in entries))
    output = refuses("tasks", "check", "t.yaml", "--allow-import", "mine.py")
    expected = [
        "has 9 to put right",
        "division by zero (mine.py, line 2)",
        "one number for each",
        "NaN",
        "no 'absent'",
        "entry 6",
        "stops at level 10",
        "never happens to a Hat",
        "always complete",
        "0.5 at most",
    ]
    assert [text for text in expected if text not in output] == []
    assert "Task_fine" not in output


# A script that plays out.pkl in nmmo, with our packages made impossible to import.
REAL_NMMO = """
import sys, json, numpy as np
sys.modules.update(dict.fromkeys(["nmmo_sim", "nmmo_lab", "curriculum_generation"]))
np.in1d = np.isin
import nmmo
config = nmmo.config.Default()
config.override(CURRICULUM_FILE_PATH="out.pkl", TASK_EMBED_DIM=32, PLAYER_N=48, NPC_N=0, MAP_N=1, PATH_MAPS="maps",
                GAME_PACKS=[(nmmo.core.game_api.AgentTraining, 1)])
env = nmmo.Env(config)
env.reset(seed=1)
for _ in range(3):
    observations, *_ = env.step({})
print(json.dumps([(t.spec_name, t.progress, observations[t.assignee[0]]["Task"].tolist()) for t in env.tasks]))
"""


@pytest.fixture
def exported(succeeds):
    """The curriculum that has been exported to out.pkl, with vectors that are 32 wide."""
    Path("t.yaml").write_text(FILE + "  - {name: Slow, goal: {product: [0.5, {TickGE: {num_tick: 6}}]}}\n")
    succeeds("tasks", "export", "t.yaml", "-o", "out.pkl", "--task-size", 32)
    return load_curriculum("t.yaml")


def test_an_exported_file_names_no_path_of_ours_and_reads_back_the_same(exported):
    assert str(ROOT).encode() not in Path("out.pkl").read_bytes()
    read_back = load_curriculum("out.pkl")
    assert read_back.tasks == exported.tasks
    assert read_back.encoder == "structure-1"


@pytest.mark.slow
def test_the_real_nmmo_alone_plays_an_exported_file(exported):
    names = [task.name for task in exported.tasks]
    vector_of = dict(zip(names, exported.vectors("structure-1", 32).tolist(), strict=True))
    output = subprocess.check_output([sys.executable, "-c", REAL_NMMO], text=True)
    played = json.loads(output.splitlines()[-1])
    assert all(vector == vector_of[name] for name, _, vector in played)
    assert {progress for name, progress, _ in played if "Slow" in name} == {0.25}


def test_the_projectors_files_hold_each_tasks_vector_and_use(succeeds):
    succeeds("tasks", "export", "heldout", "--projector", "p")
    np.testing.assert_array_equal(np.loadtxt("p/vectors.tsv").astype(np.float16), HELDOUT.vectors("structure-1", 2048))
    metadata = pl.read_csv("p/metadata.tsv", separator="\t")
    assert metadata.columns == ["task_name", "predicate", "used_for", "sampling_weight"]
    assert dict(metadata["used_for"].value_counts().rows()) == {"both": 19, "eval": 44}


def test_the_plot_names_every_predicate(succeeds):
    succeeds("tasks", "plot", "heldout", "-o", "map.svg")
    plot = Path("map.svg").read_text()
    assert all(f"<!-- {task.label} -->" in plot for task in HELDOUT.tasks)


def test_the_docs_and_the_prompts_describe_every_predicate():
    assert MEANINGS.keys() == SIGNATURES.keys()
    page = (ROOT / "docs" / "guide" / "curriculum.md").read_text()
    assert [name for name in SIGNATURES if f"`{name}" not in page] == []


def test_the_task_files_in_the_docs_pass_the_check(succeeds):
    blocks = [block for block in code_blocks("guide/curriculum.md", "yaml") if ".py:" not in block]
    assert blocks
    for block in blocks:
        Path("t.yaml").write_text(block)
        succeeds("tasks", "check", "t.yaml")


ACCENTED = "tasks:\r\n\N{NO-BREAK SPACE} - {predicate: Success, category: métier}\r\n"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_accented_text_is_read_exactly_in_each_unicode_encoding(encoding):
    Path("tasks.yaml").write_bytes(ACCENTED.encode(encoding))
    assert load_curriculum("tasks.yaml").tasks[0].category == "métier"


@pytest.mark.parametrize("raw", [ACCENTED.encode("cp1252"), ACCENTED.encode("utf-16")[:-1], b"tasks: \0"])
def test_bytes_that_are_not_unicode_text_are_refused_and_not_guessed_at(refuses, raw):
    Path("tasks.yaml").write_bytes(raw)
    assert re.search("tasks.yaml cannot be read as text.*Save it as UTF-8", refuses("tasks", "list", "tasks.yaml"))
