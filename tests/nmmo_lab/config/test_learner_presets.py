"""The values that a learner gives its own settings under an agent's preset."""

import pytest

from agent_zoo.registry import BUILTIN_AGENTS
from tests.nmmo_lab.config.support import LISTING, run_file, settings_of, swift_settings, with_values
from tests.nmmo_lab.config.test_presets import begin_run


def steps_of_a_rollout(settings):
    """Return the steps of a rollout while every agent lives."""
    train = settings.train
    return max(train.batch_size, train.num_envs * settings.env.num_agents * train.bptt_horizon)


@pytest.mark.parametrize("learner", ["vdn", "qmix"])
@pytest.mark.parametrize("agent", BUILTIN_AGENTS)
def test_epsilon_falls_over_many_updates_of_a_gpu_preset_and_stops_well_before_the_end(agent, learner):
    settings = settings_of("-a", agent, "--preset", "gpu", "--learner", learner)
    epsilon_steps = settings.section(learner).epsilon_steps
    assert 10 * steps_of_a_rollout(settings) < epsilon_steps < settings.train.total_timesteps / 2


@pytest.mark.parametrize("agent", ["swift", "adept"])
def test_the_replay_buffer_holds_several_rollouts_of_a_gpu_preset(trainer_with, agent):
    settings = settings_of("-a", agent, "--preset", "gpu", "--learner", "qmix")
    sizes = f"--policy.hidden-size {settings.policy.hidden_size} --train.bptt-horizon {settings.train.bptt_horizon}"
    metrics = trainer_with(f"-a {agent} -c heldout --learner qmix {sizes}").update()
    rollout_mb = steps_of_a_rollout(settings) * metrics["losses/replay_mb"] / metrics["losses/replay_steps"]
    assert settings.section("qmix").replay_mb > 3 * rollout_mb


@pytest.mark.parametrize(
    ("flags", "file", "replay_mb"),
    [
        ("", None, 4000),
        ("", LISTING, 4000),
        ("--preset cpu", None, 500),
        ("--vdn.replay-mb 500", None, 500),
        ("", {"vdn": {"replay_mb": 500}}, 500),
        ("", with_values(LISTING, "vdn", replay_mb=900), 900),
    ],
)
def test_a_learners_preset_follows_the_agents_and_gives_way_to_the_user(with_gpu, flags, file, replay_mb):
    settings = swift_settings("--learner", "vdn", *flags.split(), file=file)
    assert settings.section("vdn").replay_mb == replay_mb


def test_another_learners_preset_is_neither_reported_nor_recorded(with_gpu):
    assert "vdn" not in run_file(swift_settings())


def test_a_run_that_is_given_another_preset_takes_the_learners_values_for_it(without_gpu):
    first = swift_settings("--preset", "gpu", "--learner", "qmix")
    begin_run(first)
    assert swift_settings("-n", "a") == first
    assert swift_settings("-n", "a", "--preset", "cpu") == swift_settings("--learner", "qmix")
