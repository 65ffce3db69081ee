"""How populations are seated, and which steps each of them learns from."""

from contextlib import ExitStack
from pathlib import Path

import numpy as np
import pytest
import torch

from nmmo_lab.cli.training_flags import request_from_flags
from nmmo_lab.workflows.population_setup import trainer_for
from reinforcement_learning.populations.collector import PopulationCollector
from tests.helpers import TINY, agents_of, largest_replay_error, same_weights

THREE = "--populations takeru,takeru,hybrid"


@pytest.fixture
def populations_with():
    with ExitStack() as stack:

        def make(flags, config=None):
            if config:
                Path("config.yaml").write_text(config)
            request = request_from_flags([*TINY, *flags.split()])
            curriculum = request.load_tasks(request.settings.run.curriculum).for_games(request.settings.env)
            return stack.enter_context(trainer_for(request, curriculum))

        yield make


def collect(trainer):
    collectors = [population.collector for population in trainer.populations.values()]
    PopulationCollector.play_for_all(collectors, trainer.settings.batch_size, lambda done: None)
    return [collector.collect() for collector in collectors]


def test_whole_teams_are_dealt_in_turn_beside_the_pool(populations_with):
    trainer = populations_with(
        f"{THREE} --game team_battle --env.team-size 2 --train.pool-kernel 0,1 --train.pool-yardsticks random "
        "--train.num-envs 3"
    )
    trainer.seats.draw_opponents(["random"], 0)
    collect(trainer)

    teams = trainer.seats.owners[:, :16].reshape(3, 8, 2)
    assert (teams[..., 0] == teams[..., 1]).all()
    assert (teams[:, 1::2] == 3).all()
    # Four teams do not divide by three, and each population has the spare one in one world.
    assert teams[:, ::2, 0].tolist() == [[0, 1, 2, 0], [1, 2, 0, 1], [2, 0, 1, 2]]


def test_each_population_gets_the_steps_that_its_own_weights_took(populations_with):
    trainer = populations_with(f"{THREE} --no-recurrence")
    first, second, _ = trainer.populations.values()
    assert not same_weights(first.policy.network.state_dict(), second.policy.network.state_dict())

    all_trajectories = collect(trainer)
    assert 256 <= sum(map(len, all_trajectories)) < 256 + 32
    for key, (population, trajectories) in enumerate(zip(trainer.populations.values(), all_trajectories, strict=True)):
        agents = agents_of(trajectories)
        assert (trainer.seats.owners[agents["world"], agents["id"] - 1] == key).all()
        assert largest_replay_error(population, trajectories, np.arange(8)) < 1e-4


def test_each_population_has_its_own_rewards_and_optimizer(populations_with):
    Path("agent_zoo/paid").mkdir(parents=True)
    Path("agent_zoo/paid/__init__.py").write_text(
        "import numpy as np\n"
        "from agent_zoo.registry import Agent\n"
        "from agent_zoo.rewards import RewardWrapper\n"
        "class Paid(RewardWrapper):\n"
        "    def bonus(self, before, after):\n"
        "        return np.full(len(after), 100.0)\n"
        "AGENT = Agent('agent_zoo.takeru.network:Takeru', Paid)\n"
    )
    config = """
    populations:
      rich: {agent: paid, train: {learning_rate: 1e-2}}
      poor: {agent: paid, train: {learning_rate: 1e-12}, reward_wrapper: {use_custom_reward: false}}
    """
    trainer = populations_with("", config)
    rich, poor = collect(trainer)
    assert rich.reward.min() > 90
    assert poor.reward.max() < 10

    def weights():
        networks = [population.policy.network for population in trainer.populations.values()]
        return [torch.nn.utils.parameters_to_vector(network.parameters()).detach() for network in networks]

    before = weights()
    metrics = trainer.update()
    rich_change, poor_change = ((new - old).abs().max() for new, old in zip(weights(), before, strict=True))
    assert rich_change > 1e-3
    assert poor_change < 1e-8
    assert metrics["agent_step"] == metrics["populations/rich/agent_step"] + metrics["populations/poor/agent_step"]


@pytest.mark.filterwarnings("ignore::RuntimeWarning")  # The test leaves a population without seats, as no run does.
def test_a_rollout_waits_for_a_population_that_has_no_agents(populations_with):
    trainer = populations_with(f"{THREE} --train.num-envs 1 --train.batch-size 64")
    deal = trainer.seats.take_seats

    def leave_out_the_last_once(begun):
        deal(begun)
        trainer.seats.owners[trainer.seats.owners == 2] = 0
        trainer.seats.take_seats = deal

    trainer.seats.take_seats = leave_out_the_last_once
    first, _, last = collect(trainer)
    assert len(first) > 200
    assert sorted(set(agents_of(last)["tick"].tolist())) == [0, 1, 2, 3]


def test_the_sampler_learns_once_from_the_lives_of_all(populations_with):
    Path("mine.py").write_text(
        "from curriculum_generation import Sampler\n"
        "class Noting(Sampler):\n"
        "    def sample_map(self, num_maps):\n"
        "        return 1\n"
        "    def learn(self, outcomes):\n"
        "        maps = outcomes.maps\n"
        "        return {'lives': len(outcomes.task), 'steps': int(maps.steps.sum()), 'ended': int(maps.lives.sum())}\n"
    )
    trainer = populations_with(f"{THREE} --sampler mine.py:Noting --env.max-episode-length 6")
    metrics = trainer.update()
    num_lives = sum(metrics[f"populations/{name}/agent_episodes"] for name in trainer.populations)
    assert metrics["curriculum/lives"] == metrics["curriculum/ended"] == num_lives == 32
    assert metrics["curriculum/steps"] == metrics["agent_step"]
    assert {life["population"] for life in trainer.ended_lives()} == {"takeru_1", "takeru_2", "hybrid"}
