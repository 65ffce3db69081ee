"""Reading a `sweep` section, so that Optuna and W&B search the same space."""

import statistics

import optuna
import pytest
import yaml

from agent_zoo.registry import find_agent
from nmmo_lab.experiments.sweeps.on_wandb import wandb_sweep_config
from nmmo_lab.experiments.sweeps.space import read_space


def space_of(section):
    return read_space(section, find_agent("hybrid"), origin="test")


@pytest.mark.parametrize(("metric", "goal"), [("episodic_return", "maximize"), ("losses/value_loss", "minimize")])
def test_without_a_goal_a_loss_is_minimized_and_the_rest_maximized(metric, goal):
    space = space_of({"metric": {"name": metric}, "parameters": {"train.gamma": {"value": 1}}})
    assert space.metric.goal == goal
    assert wandb_sweep_config(space, num_trials=1)["metric"]["goal"] == goal


@pytest.mark.parametrize(
    ("key", "written", "distribution", "step", "median"),
    [
        ("gamma", "min: 0, max: 1", "uniform", None, 0.5),
        ("num_envs", "min: 1.0, max: 99.0", "int_uniform", 1, 50),
        ("num_envs", "distribution: log_uniform_values, min: 10, max: 1000", "q_log_uniform_values", 1, 100),
        ("num_envs", "distribution: q_log_uniform_values, min: 8, max: 2048, q: 8", "q_log_uniform_values", 8, 128),
        ("gamma", "distribution: log_uniform, min: -2, max: 0", "log_uniform", None, 0.37),
        ("gamma", "distribution: normal, mu: 0.9, sigma: 0.01", "normal", None, 0.9),
        ("num_envs", "distribution: log_normal, mu: 3, sigma: 0.5", "q_log_normal", 1, 20),
    ],
)
def test_wandb_is_told_the_distribution_that_optuna_draws_from(key, written, distribution, step, median):
    name = f"train.{key}"
    space = space_of({"parameters": {name: yaml.safe_load("{" + written + "}")}})
    assert wandb_sweep_config(space, num_trials=1)["parameters"][name]["distribution"] == distribution

    study = optuna.create_study(sampler=optuna.samplers.RandomSampler(seed=0))
    draws = [space.draw(study.ask())[name] for _ in range(400)]
    assert statistics.median(draws) == pytest.approx(median, rel=0.25)
    if step:
        assert all(isinstance(value, int) and value % step == 0 for value in draws)
    else:
        assert len(set(draws)) == len(draws)
