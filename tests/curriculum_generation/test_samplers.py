"""The samplers: what each favours, and that a run with one continues exactly."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import yaml

from curriculum_generation.curriculum import load_curriculum
from curriculum_generation.samplers import TaskOutcomes, make_sampler
from curriculum_generation.settings import SyllabusSettings
from tests.helpers import HELDOUT, ONE_UPDATE, agents_of, assert_same_run, read_metrics, start, train

STAGED = load_curriculum("staged").tasks
NUM_TASKS = len(STAGED)
TASKS_PER_STAGE = 10
ADAPTIVE_SAMPLERS = ["learnable", "staged", "learning-progress", "level-replay"]


def new_sampler(name, tasks=STAGED, **settings):
    return make_sampler(name, tasks, 0, SyllabusSettings(**settings))


def outcomes(tasks, completed=False, reward_ticks=0, abs_advantage=1.0):
    """Return outcomes with a life for each of `tasks`, and with one step of every task."""
    task, completed, reward_ticks = np.broadcast_arrays(tasks, completed, reward_ticks)
    return TaskOutcomes(
        task=task,
        length=np.full(len(task), 9),
        total_reward=completed.astype(float),
        completed=completed,
        reward_ticks=reward_ticks,
        abs_advantage=abs_advantage * np.ones(NUM_TASKS),
        steps=np.ones(NUM_TASKS),
    )


def test_a_task_is_learnable_by_upstreams_criterion_over_its_last_fifty_lives():
    sampler = new_sampler("learnable")
    sampler.learn(outcomes(np.full(200, 4), completed=True))  # Task 4 was mastered long ago.
    lives = np.arange(50)
    for task, (times_completed, times_rewarded) in enumerate([(40, 50), (39, 0), (3, 0), (2, 4), (0, 5)]):
        reward_ticks = np.where(lives < times_rewarded, 2, 1)
        sampler.learn(outcomes(task, completed=lives < times_completed, reward_ticks=reward_ticks))
    assert sampler.learnable().tolist() == [1, 2, 4]

    # Half of the draws are spread over all tasks, and half over the three that are learnable.
    expected = np.full(NUM_TASKS, 0.5 / NUM_TASKS)
    expected[[1, 2, 4]] += 0.5 / 3
    drawn = np.concatenate([sampler.sample(128) for _ in range(200)])
    np.testing.assert_allclose(np.bincount(drawn) / len(drawn), expected, atol=0.01)


def test_a_stage_ends_after_enough_episodes_with_a_high_enough_recent_return():
    sampler = new_sampler("staged", stage_episodes=400, stage_window=200)

    def stage_after(tasks, completed):
        return sampler.learn(outcomes(tasks, completed))["stage"]

    assert set(sampler.sample(300)) == set(range(TASKS_PER_STAGE))
    assert stage_after([0] * 399, completed=True) == 1  # That is one episode too few.
    assert stage_after([0], completed=True) == 2

    second = TASKS_PER_STAGE  # the first task of the second stage
    assert set(sampler.sample(300)) == set(range(second, second + TASKS_PER_STAGE))
    assert stage_after([second] * 399, completed=False) == 2
    # A window of 100 would be satisfied here, and lives from the first stage do not count.
    assert stage_after([second] * 149 + [0] * 50, completed=True) == 2
    assert stage_after([second], completed=True) == 3


def test_learning_progress_favours_the_task_that_is_improving():
    sampler = new_sampler("learning-progress", progress_episodes=500)
    tasks = np.repeat(np.arange(NUM_TASKS), 10)
    attempt = np.tile(np.arange(10), NUM_TASKS)
    for successes in range(8):
        sampler.sample(1)
        sampler.learn(outcomes(tasks, completed=(tasks == 7) & (attempt < successes)))
    assert np.mean(sampler.sample(2000) == 7) > 0.5


def test_level_replay_tries_every_task_and_then_favours_the_surprising():
    sampler = new_sampler("level-replay")
    sampler.learn(outcomes(np.arange(48), abs_advantage=np.arange(NUM_TASKS) % 13))
    assert set(sampler.sample(60)) == {48, 49}

    only_48_surprises = np.where(np.arange(NUM_TASKS) == 48, 99, 0)
    assert sampler.learn(outcomes([48, 49], abs_advantage=only_48_surprises))["tasks_seen"] == NUM_TASKS
    assert np.bincount(sampler.sample(1000)).argmax() == 48


@pytest.mark.parametrize("name", ADAPTIVE_SAMPLERS)
def test_a_sampler_never_draws_a_weight_of_zero_prints_nothing_and_leaves_numpy_as_it_was(name, capsys):
    error_handling = np.geterr()
    global_generator = np.random.get_state()[1].copy()
    only_odd_tasks = [replace(task, weight=index % 2) for index, task in enumerate(STAGED)]
    assert (new_sampler(name, only_odd_tasks).sample(200) % 2 == 1).all()
    assert capsys.readouterr().out == ""
    assert np.geterr() == error_handling
    np.testing.assert_array_equal(np.random.get_state()[1], global_generator)


@pytest.mark.parametrize("name", ADAPTIVE_SAMPLERS)
def test_a_sampler_that_loads_anothers_state_draws_as_that_one_does(name):
    def learned_and_drawn(sampler):
        tasks = sampler.sample(100)
        return tasks.tolist(), sampler.learn(outcomes(tasks, completed=tasks % 3 == 0, reward_ticks=2))

    settings = {"stage_episodes": 150, "stage_return": 0, "progress_episodes": 60}
    original = new_sampler(name, **settings)
    learned_and_drawn(original)
    copy = new_sampler(name, **settings)
    copy.load_state_dict(original.state_dict())
    for _ in range(2):
        assert learned_and_drawn(copy) == learned_and_drawn(original)


@pytest.mark.slow
@pytest.mark.parametrize("name", ADAPTIVE_SAMPLERS)
def test_a_run_with_a_sampler_continues_exactly_and_logs_its_metrics(succeeds, name):
    flags = ["--sampler", name, "-c", "staged", "--syllabus.stage-episodes", 20, "--syllabus.stage-return", 0]
    flags += ["--syllabus.progress-episodes", 16, "--env.max-episode-length", 12, "--train.batch-size", 512]
    succeeds(*train("whole", *flags, steps=3000))
    for _ in range(3):
        succeeds(*train("pieces", *flags, *ONE_UPDATE, steps=3000))
    succeeds("train", "-n", "pieces", "--train.max-minutes", "~")
    assert_same_run("whole", "pieces")

    distinct_metrics = {
        tuple(value for key, value in line.items() if key.startswith("curriculum/"))
        for line in read_metrics("runs/whole")
    }
    assert len(distinct_metrics) > 1


def test_the_syllabus_flag_alone_means_the_staged_tasks_without_shaping(succeeds, refuses):
    succeeds(*train("run", "--syllabus", "--syllabus.stage-episodes", 1, "--syllabus.stage-return", 0, steps=3000))
    config = yaml.safe_load(Path("runs/run/config.yaml").read_text())
    assert config["run"]["curriculum"] == "staged"
    assert config["reward_wrapper"]["use_custom_reward"] is False
    stages = [line["curriculum/stage"] for line in read_metrics("runs/run")]
    assert stages[0] == 1
    assert stages[-1] > 1

    assert "Pass -c staged" in refuses(*train("other", "--syllabus", "-c", "heldout"))
    assert "sampler starts afresh" in succeeds(*train("run", "--sampler", "learnable", steps=3300))


@pytest.mark.slow
def test_a_run_with_syllabus_ends_without_a_warning():
    with start(*train("run", "--syllabus", *ONE_UPDATE)) as process:
        output = process.stdout.read()
    assert process.returncode == 0, output
    assert "Warning" not in output


def test_the_tasks_that_a_sampler_draws_are_the_ones_played(trainer_with):
    trainer = trainer_with("-c heldout --sampler learnable")
    trainer.sampler.sample = lambda count: np.arange(count) + 40
    agents = agents_of(trainer.collector.collect())
    assert (agents["task"] == agents["id"] + 39).all()
    assert len(trainer.actor.observer.task_table) == len(HELDOUT.tasks)
