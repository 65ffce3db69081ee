"""A sampler of the user's own: it chooses tasks and maps, is told how they went, and continues exactly."""

import shlex
from pathlib import Path

import numpy as np
import pytest
import torch
import yaml

import nmmo_lab
from analysis.results.runs import group_by_settings, read_run
from curriculum_generation import Sampler
from nmmo_common.errors import UserError
from tests.e2e.torchrun import succeeds_on_two_ranks
from tests.helpers import ONE_UPDATE, TINY, assert_same_run, code_blocks, read_metrics, train

PAGE = "guide/own-sampler.md"
SHORT_LIVES = ("-c", "heldout", "--env.max-episode-length", 6, "--env.num-maps", 5)
HEADER = "import numpy as np\nfrom curriculum_generation import Sampler\n"

# It plays the maps in turn, and gives everybody on map n the task n - 1. So the two kinds of outcome must agree.
IN_TURN = """
class InTurn(Sampler):
    episodes = 0
    def sample_map(self, num_maps):
        self.episodes += 1
        self.map_id = 1 + self.episodes % num_maps
        return self.map_id
    def sample(self, count):
        return [self.map_id - 1] * count
    def learn(self, outcomes):
        self.outcomes = outcomes
"""


def write_examples():
    examples = code_blocks(PAGE, "python")
    assert all(len(example.splitlines()) < 40 for example in examples)
    Path("mine.py").write_text("\n".join(examples))


def write_sampler(body):
    Path("mine.py").write_text(f"{HEADER}class Mine(Sampler):\n    {body}\n")


def test_the_guides_commands_work(succeeds, refuses):
    write_examples()
    first, continued = (shlex.split(block)[1:] for block in code_blocks(PAGE, "sh"))
    succeeds(*first, *TINY, "--env.num-maps", 16, "--env.max-episode-length", 6, "--train.total-timesteps", 500)
    assert "--allow-import mine.py" in refuses("train", "-n", "replayed")
    succeeds(*continued, "--train.total-timesteps", 1500)
    maps_seen = [line["curriculum/maps_seen"] for line in read_metrics("runs/replayed")]
    assert maps_seen == sorted(maps_seen)
    assert maps_seen[-1] > maps_seen[0] >= 2


@pytest.mark.parametrize("name", ["LevelReplay", "Hardest"])
def test_a_run_continues_exactly(succeeds, name):
    write_examples()
    flags = ("--sampler", f"mine.py:{name}", *SHORT_LIVES)
    succeeds(*train("whole", *flags))
    for _ in range(2):
        assert "cannot be saved" not in succeeds(*train("pieces", *flags, *ONE_UPDATE))
    succeeds(*train("pieces", *flags, "--train.max-minutes", "none"))
    assert_same_run("whole", "pieces")
    assert "starts afresh" in succeeds(*train("pieces", *flags, "--env.num-maps", 2, steps=2000))


@pytest.mark.parametrize(
    "flags", ["", "--train.pool-kernel 0,1", pytest.param("--engine nmmo", marks=pytest.mark.slow)]
)
def test_what_it_chooses_is_played_and_the_outcomes_by_map_agree_with_those_by_task(trainer_with, flags):
    Path("mine.py").write_text(HEADER + IN_TURN)
    # The first task is switched off, so the sampler's indices are not the file's.
    off = {"predicate": "HoardGold", "args": {"amount": 5}, "weight": 0}
    Path("tasks.yaml").write_text(yaml.dump([off, {"predicate": "TickGE", "args": {"num_tick": [2, 4, 8, 16, 32]}}]))
    flags += " --sampler mine.py:InTurn -c tasks.yaml --env.max-episode-length 7 --env.num-maps 5"
    trainer = trainer_with(f"{flags} --train.stagger-episodes")
    if trainer.seats.num_opponents:
        trainer.seats.draw_opponents(["random"], 0)

    maps_played = set()
    for _ in range(3):
        trainer.update()
        outcomes = trainer.sampler.sampler.outcomes
        maps = outcomes.maps
        tasks = maps.map_id - 1
        maps_played |= set(maps.map_id.tolist())
        np.testing.assert_array_equal(np.flatnonzero(outcomes.steps), tasks)
        np.testing.assert_array_equal(maps.steps, outcomes.steps[tasks])
        np.testing.assert_allclose(maps.abs_advantage, outcomes.abs_advantage[tasks])
        np.testing.assert_array_equal(outcomes.map_id - 1, outcomes.task)
        np.testing.assert_array_equal(maps.lives, np.bincount(outcomes.task, minlength=5)[tasks])
        np.testing.assert_allclose(maps.total_reward, np.bincount(outcomes.task, outcomes.total_reward, 5)[tasks])
        np.testing.assert_allclose(outcomes.max_progress, np.minimum(outcomes.length / 2 ** (outcomes.task + 1), 1))
    assert len(outcomes.task) > 0
    assert len(maps_played) >= 4


def test_maps_can_be_chosen_in_a_game_that_draws_no_tasks(succeeds, refuses):
    write_examples()
    battle = ("--game", "team_battle", "--env.max-episode-length", 6)
    succeeds(*train("maps", "--sampler", "mine.py:LevelReplay", *battle, steps=600))
    assert read_metrics("runs/maps")[-1]["curriculum/maps_seen"] == 2
    assert "To choose only maps" in refuses(*train("tasks", "--sampler", "mine.py:Hardest", *battle))


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("def sample(self, count): return [63] * count", "16 whole numbers from 0 to 62"),
        ("def sample(self, count): return [-1] * count", "16 whole numbers from 0 to 62"),
        ("def sample(self, count): return np.zeros(count)", "16 whole numbers"),
        ("def sample(self, count): return 3", "returned 3"),
        ("def sample_map(self, num_maps): return 0", "from 1 to 2"),
        ("def sample_map(self, num_maps): return True", "from 1 to 2"),
        ("sample_map = lambda self, num_maps: 1; learn = lambda self, outcomes: {'a': [1]}", "a dict of numbers"),
        ("def sample_maps(self, num_maps): return 1", "chooses nothing"),
        ("def __init__(self): pass", "the arguments tasks, seed"),
    ],
)
def test_a_mistake_is_named(trainer_with, body, message):
    write_sampler(body)
    with pytest.raises(UserError, match=message):
        trainer_with("-c heldout --sampler mine.py:Mine").update()


def test_a_wrong_name_is_refused_and_a_config_file_imports_nothing(refuses):
    assert "Did you mean 'learnable'" in refuses("train", "--sampler", "lernable")
    assert "extends curriculum_generation.Sampler" in refuses(*train("run", "--sampler", "collections:Counter"))
    Path("mine.py").write_text("open('marker', 'w')")
    Path("config.yaml").write_text("run: {sampler: 'mine.py:Mine'}")
    assert "--allow-import mine.py" in refuses("train")
    assert not Path("marker").exists()


def test_its_generator_is_saved_whatever_its_state_leaves_out_and_a_new_rank_keeps_its_own(trainer_with, caplog):
    body = "def sample_map(self, num_maps): return self.rng.integers(1, 3)"
    write_sampler(f"{body}\n    def state_dict(self): return {{'lesson': self.lesson, 'other': object()}}")
    leader, copy, newcomer = (trainer_with(f"-c heldout --sampler mine.py:Mine --train.seed {n}") for n in range(3))
    for lesson, trainer in enumerate((leader, copy, newcomer)):
        trainer.sampler.sampler.lesson = lesson
    own_generator = newcomer.sampler.sampler.rng.bit_generator.state

    state = leader.state_dict()
    copy._load_sampler(state)
    newcomer._load_sampler(state, keep_generator=True)
    assert "`other` of the sampler mine.py:Mine holds a" in caplog.text
    assert copy.sampler.sampler.lesson == newcomer.sampler.sampler.lesson == 0
    assert copy.sampler.sampler.rng.random() == leader.sampler.sampler.rng.random()
    assert newcomer.sampler.sampler.rng.bit_generator.state == own_generator


def test_its_code_sets_runs_apart_and_the_name_of_its_file_does_not(succeeds):
    for run, file, map_id in (("a", "mine.py", 1), ("b", "moved/mine.py", 1), ("c", "mine.py", 2)):
        write_sampler(f"def sample_map(self, num_maps): return {map_id}")
        Path(file).parent.mkdir(exist_ok=True)
        Path("mine.py").rename(file)
        succeeds(*train(run, "-c", "heldout", "--sampler", f"{file}:Mine", steps=200))
    groups = group_by_settings([read_run(Path("runs", run)) for run in "abc"])
    assert sorted(map(len, groups.values())) == [1, 2]


def test_a_class_is_passed_from_python():
    class Constant(Sampler):
        def sample_map(self, num_maps):
            return 2

        def learn(self, outcomes):
            return {"map": outcomes.maps.map_id.mean(), "nothing": np.nan}

    sizes = {
        "env": {"num_agents": 16, "num_maps": 2, "task_size": 8},
        "train": {"total_timesteps": 1, "batch_size": 128, "batch_rows": 4},
    }
    run = nmmo_lab.train("takeru", debug=True, run={"sampler": Constant, "curriculum": "heldout"}, **sizes)
    [metrics] = read_metrics(run.path)
    assert (metrics["curriculum/map"], metrics["curriculum/nothing"]) == (2, None)


@pytest.mark.loopback
def test_two_ranks_learn_alike_draw_differently_and_continue_exactly():
    write_examples()
    flags = ("--sampler", "mine.py:LevelReplay", *SHORT_LIVES)
    succeeds_on_two_ranks(*train("whole", *flags))
    succeeds_on_two_ranks(*train("pieces", *flags, *ONE_UPDATE))
    succeeds_on_two_ranks(*train("pieces", *flags, "--train.max-minutes", "none"))
    assert_same_run("whole", "pieces")

    state = torch.load("runs/whole/trainer_state.pt", weights_only=True)
    (_, leader), (_, other) = state["sampler"], state["other_ranks"][0]["sampler"]
    assert leader["learned"]["score"] == other["learned"]["score"]
    assert leader["rng"] != other["rng"]
