from dataclasses import replace

import numpy as np
import pytest
import yaml

from curriculum_generation.curriculum import load_curriculum
from curriculum_generation.samplers import TaskOutcomes, make_sampler
from curriculum_generation.settings import SyllabusSettings
from tests.helpers import HELDOUT, ONE_UPDATE, agents_of, assert_same_run, read_metrics, start, train

STAGED = load_curriculum("staged").tasks
ADAPTIVE = ["learnable", "staged", "learning-progress", "level-replay"]


def sampler(name, tasks=STAGED, **settings):
    return make_sampler(name, tasks, 0, SyllabusSettings(**settings))


def outcomes(tasks, completed=False, reward_ticks=0, abs_advantage=1.0, count=50):
    task, completed, reward_ticks = np.broadcast_arrays(tasks, completed, reward_ticks)
    ones = np.ones(count)
    return TaskOutcomes(
        task, np.full(len(task), 9), 1.0 * completed, completed, reward_ticks, abs_advantage * ones, ones
    )


def test_a_task_is_learnable_by_upstreams_rule_over_its_last_fifty_results():
    learnable, lives = sampler("learnable"), np.arange(50)
    learnable.learn(outcomes(np.full(200, 4), True))  # long ago
    for task, (completed, rewarded) in enumerate([(40, 50), (39, 0), (3, 0), (2, 4), (0, 5)]):
        learnable.learn(outcomes(task, lives < completed, 1 + (lives < rewarded)))
    assert learnable.learnable().tolist() == [1, 2, 4]
    shares = np.bincount(np.concatenate([learnable.sample(128) for _ in range(200)])) / 25_600
    np.testing.assert_allclose(shares, 0.01 + np.isin(range(50), [1, 2, 4]) / 6, atol=0.01)


def test_a_stage_ends_after_enough_episodes_with_a_high_enough_recent_return():
    staged = sampler("staged", stage_episodes=400, stage_window=200)
    for stage in (1, 2):
        own = (stage - 1) * 10
        assert set(staged.sample(300)) == set(range(own, own + 10))
        assert staged.learn(outcomes(np.full(399, own), stage == 1))["stage"] == stage  # too few
        if stage == 2:  # a window of 100 would be satisfied here, and lives from stage 1 do not count
            assert staged.learn(outcomes([own] * 149 + [0] * 50, True))["stage"] == 2
        assert staged.learn(outcomes([own], True))["stage"] == stage + 1


def test_learning_progress_favours_the_task_that_is_improving():
    progress = sampler("learning-progress", progress_episodes=500)
    tasks, lives = np.repeat(np.arange(50), 10), np.tile(np.arange(10), 50)
    for step in range(8):
        progress.sample(1)
        progress.learn(outcomes(tasks, (tasks == 7) & (lives < step)))
    assert np.mean(progress.sample(2000) == 7) > 0.5


def test_level_replay_tries_every_task_and_then_favours_the_surprising():
    replay = sampler("level-replay")
    replay.learn(outcomes(np.arange(48), abs_advantage=np.arange(50) % 13))
    assert set(replay.sample(60)) == {48, 49}
    assert replay.learn(outcomes([48, 49], abs_advantage=99 * (np.arange(50) == 48)))["tasks_seen"] == 50
    assert np.bincount(replay.sample(1000)).argmax() == 48


@pytest.mark.parametrize("name", ADAPTIVE)
def test_a_sampler_never_draws_a_weight_of_zero_and_leaves_no_trace(name, capsys):
    errors, generator = np.geterr(), np.random.get_state()[1].copy()
    tasks = [replace(task, weight=index % 2) for index, task in enumerate(STAGED)]
    assert (sampler(name, tasks).sample(200) % 2 == 1).all()
    assert (np.geterr(), capsys.readouterr().out) == (errors, "")
    np.testing.assert_array_equal(np.random.get_state()[1], generator)


@pytest.mark.parametrize("name", ADAPTIVE)
def test_a_run_with_a_sampler_continues_exactly_and_logs_it(succeeds, name):
    flags = ["--sampler", name, "-c", "staged", "--syllabus.stage-episodes", 20, "--syllabus.stage-return", 0]
    flags += ["--syllabus.progress-episodes", 16, "--env.max-episode-length", 12, "--train.batch-size", 512]
    succeeds(*train("whole", *flags, steps=3000))
    for _ in range(3):
        succeeds(*train("pieces", *flags, *ONE_UPDATE, steps=3000))
    succeeds("train", "-n", "pieces", "--train.max-minutes", "~")
    assert_same_run("whole", "pieces")
    logged = {str([v for k, v in line.items() if k.startswith("curriculum/")]) for line in read_metrics("runs/whole")}
    assert len(logged) > 1


def test_the_syllabus_flag_alone_means_the_staged_tasks_without_shaping(succeeds, refuses):
    succeeds(*train("run", "--syllabus", "--syllabus.stage-episodes", 1, "--syllabus.stage-return", 0, steps=3000))
    with open("runs/run/config.yaml") as file:  # noqa: PTH123
        config = yaml.safe_load(file)
    assert (config["run"]["curriculum"], config["reward_wrapper"]["use_custom_reward"]) == ("staged", False)
    stages = [line["curriculum/stage"] for line in read_metrics("runs/run")]
    assert stages[0] == 1 < stages[-1]
    assert "Pass -c staged" in refuses(*train("other", "--syllabus", "-c", "heldout"))
    assert "sampler starts afresh" in succeeds(*train("run", "--sampler", "learnable", steps=3300))


def test_a_run_with_syllabus_ends_without_a_warning():
    with start(*train("run", "--syllabus", *ONE_UPDATE)) as process:
        output = process.stdout.read()
    assert (process.returncode, "Warning" in output) == (0, False), output


def test_the_tasks_that_a_sampler_draws_are_the_ones_played(trainer_with):
    trainer = trainer_with("-c heldout --sampler learnable")
    trainer.sampler.sample = lambda count: np.arange(count) + 40
    agents = agents_of(trainer.collector.collect())
    assert (agents["task"] == agents["id"] + 39).all()
    assert len(trainer.actor.observer.task_table) == len(HELDOUT.tasks)
