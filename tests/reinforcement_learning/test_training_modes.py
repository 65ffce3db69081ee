"""Networks with layers that have a training mode, such as dropout and batch norm."""

from pathlib import Path

import numpy as np
import pytest
import torch

import agent_zoo
import nmmo_lab
from agent_zoo.core.policies.policy_file import save_policy
from agent_zoo.network import AuxiliaryLoss
from agent_zoo.registry import BUILTIN_AGENTS
from nmmo_lab.cli.training_flags import request_from_flags
from nmmo_lab.workflows.training import make_trainer
from reinforcement_learning.training_modes import TrainingModes
from tests.helpers import ONE_UPDATE, ROOT, TINY, largest_replay_error, make_policy, train

AGENT = str(ROOT / "tests" / "support" / "layered_agent")
LAYERS = ("dropout", "batch_norm", "own_dropout", "own_normalizer", "lstm_dropout")


def flags(layer):
    return f"-a {AGENT} -c heldout --policy.layer {layer} --recurrent.num-layers 2"


def modes_in_calls(layer):
    """Return a set that gains (training mode, gradients on) whenever the layer runs."""
    seen = set()
    layer.register_forward_hook(lambda module, *_: seen.add((module.training, torch.is_grad_enabled())))
    return seen


@pytest.mark.parametrize("layer", LAYERS)
def test_ppo_starts_each_update_with_a_ratio_of_one(trainer_with, layer):
    trainer = trainer_with(flags(layer))
    for _ in range(2):
        assert largest_replay_error(trainer, trainer.collector.collect(), np.arange(13)) < 1e-4
        trainer.update()


@pytest.mark.parametrize("layer", LAYERS[:4])
def test_a_loaded_policy_predicts_the_same_each_time_and_in_any_company(trainer_with, layer):
    trainer = trainer_with(flags(layer))
    trainer.update()
    save_policy(trainer.policy, Path("policy.pt"))
    agent = agent_zoo.load("policy.pt", agents=[AGENT])
    env = nmmo_lab.parallel_env("heldout", num_agents=8, num_npcs=0, num_maps=1, task_size=16)
    observations, _ = env.reset(seed=1)

    among_all = agent.predict(observations).value
    agent.reset()
    alone = agent.predict({1: observations[1]}).value
    np.testing.assert_allclose(alone, among_all[:1], atol=1e-5)


def test_teachers_opponents_and_target_networks_are_in_evaluation_mode(trainer_with):
    save_policy(trainer_with(flags("dropout")).policy, Path("other.pt"))
    # A copy of the student teaches it nothing, unless one of them drops units.
    request = request_from_flags([*TINY, *flags("dropout").split(), "--imitation.teacher", "other.pt"])
    with make_trainer(request.settings, sources=[AGENT]) as student:
        losses, _ = student.learner.update(student.collector.collect(), 0.0, lambda done: None)
        opponent = student.seats.load_opponent("other.pt", 0)
    assert abs(losses["teacher_kl"]) < 1e-3
    assert not any(layer.training for layer in opponent.network.modules())

    q_learner = trainer_with(f"{flags('batch_norm')} --learner vdn")
    seen = modes_in_calls(q_learner.learner.target.agent.extra)
    q_learner.update()
    assert seen == {(False, False)}


def test_running_statistics_count_each_real_step_once_at_most_and_no_padding(trainer_with):
    trainer = trainer_with(f"{flags('own_normalizer')} --train.batch-rows 7 --train.bptt-horizon 3")
    network = trainer.policy.network
    seats = []
    network.register_forward_pre_hook(
        lambda _, inputs: seats.append(inputs[0].seat) if network.extra.training else None
    )

    num_steps = trainer.update()["agent_step"]
    assert torch.cat(seats).all()  # Padding has the seat 0.
    assert 0.8 * num_steps < network.extra.count <= num_steps


@pytest.mark.parametrize(("layer", "is_updated"), [("batch_norm", True), ("frozen_batch_norm", False)])
def test_batch_norm_follows_the_data_unless_its_author_froze_it(trainer_with, layer, is_updated):
    trainer = trainer_with(flags(layer))
    trainer.update()
    assert bool(trainer.policy.network.extra.running_mean.any()) == is_updated


@pytest.mark.parametrize("layer", ["dropout", "own_dropout"])
def test_dropout_is_on_only_while_imitation_learns(trainer_with, layer):
    trainer = trainer_with(f"{flags(layer)} --learner imitate --imitation.teacher random")
    seen = modes_in_calls(trainer.policy.network.extra)
    trainer.update()
    trainer.update()
    assert seen == {(False, False), (True, True)}


def test_dropout_is_on_in_auxiliary_losses(trainer_with, monkeypatch):
    modes = []

    def auxiliary_losses(network, steps):
        modes.append(network.extra.training)
        return {"size": AuxiliaryLoss(network.extra(steps.output.hidden).square().mean(1))}

    trainer = trainer_with(flags("dropout"))
    monkeypatch.setattr(type(trainer.policy.network), "auxiliary_losses", auxiliary_losses)
    trainer.update()
    assert set(modes) == {True}
    assert largest_replay_error(trainer, trainer.collector.collect(), np.arange(13)) < 1e-4


def test_a_learner_that_leaves_training_mode_on_does_not_change_how_the_policy_plays(trainer_with):
    trainer = trainer_with(flags("dropout"))
    update = trainer.learner.update

    def update_in_training_mode(*arguments):
        trainer.policy.network.train()
        return update(*arguments)

    trainer.learner.update = update_in_training_mode
    trainer.update()
    assert largest_replay_error(trainer, trainer.collector.collect(), np.arange(13)) < 1e-4


def test_the_lstm_of_a_learner_is_in_training_mode_which_cudnn_needs_for_a_gradient(trainer_with):
    trainer = trainer_with(flags("batch_norm"))
    seen = modes_in_calls(trainer.policy.network.lstm)
    trainer.update()
    trainer.update()
    assert (True, True) in seen
    assert (False, True) not in seen


@pytest.mark.parametrize(
    ("layer", "notice"),
    [
        ("dropout", "Layered.extra (Dropout) stays in evaluation mode"),
        ("lstm_dropout", "The dropout of Layered.lstm (LSTM) has no effect"),
        ("own_normalizer", "Layered.extra (OwnNormalizer) plays and learns in evaluation mode"),
    ],
)
def test_a_run_says_how_it_treats_such_a_layer(succeeds, layer, notice):
    assert notice in succeeds(*train("run", *flags(layer).split(), *ONE_UPDATE))


def test_a_run_says_nothing_of_a_layer_whose_mode_changes_nothing(succeeds):
    assert "Layered." not in succeeds(*train("run", *flags("no_dropout").split(), *ONE_UPDATE))


def test_batch_norm_without_running_statistics_is_refused_by_name(refuses):
    output = refuses(*train("run", *flags("untracked_batch_norm").split()))
    assert "Layered.extra (BatchNorm1d)" in output
    assert "track_running_stats=True" in output


@pytest.mark.parametrize("agent", BUILTIN_AGENTS)
def test_the_built_in_agents_have_no_such_layer(agent):
    modes = TrainingModes(make_policy(agent, layers=1))
    assert not modes.noise_layers and not modes.statistics_layers
