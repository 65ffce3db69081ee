"""The team learners where teams differ in size: in a mix of games, and where the last team takes those left over."""

import numpy as np
import pytest
import torch

from nmmo_common.compute.tensors import CPU
from tests.helpers import agents_of

# For each game, its flags and the sizes of its teams
UNEQUAL_TEAMS = {
    "a mix": ("--game race_to_center,king_of_the_hill --env.team-size 8 --train.num-envs 6", {1, 8}),
    "eight teams": ("--game sandwich --env.num-agents 12", {1, 5}),
}


def rollout_in_which_each_step_pays_1(trainer):
    """Return a rollout with those rewards, and the size of the team at each step."""
    trajectories = trainer.collector.collect()
    teams = trajectories.teams
    teams.reward[:] = (teams.members >= 0).sum(1)
    return trajectories, torch.from_numpy(agents_of(trajectories)["team_size"].copy())


@pytest.mark.parametrize("game", UNEQUAL_TEAMS)
def test_mappo_divides_a_teams_reward_by_its_own_size(trainer_with, game):
    flags, sizes = UNEQUAL_TEAMS[game]
    trainer = trainer_with(f"-a adept -c heldout --learner mappo --train.gamma 1e-9 {flags}")
    trajectories, team_size = rollout_in_which_each_step_pays_1(trainer)
    assert set(team_size.tolist()) == sizes

    # A team's size counts its dead too, so only a whole team is sure to earn 1.
    teams = trajectories.teams
    targets = trainer.learner.targets(trajectories)
    expected = teams.reward[teams.team_step] / team_size
    assert all(expected[team_size == size].max() == 1 for size in sizes)
    torch.testing.assert_close(targets.value + targets.advantage, expected)


@pytest.mark.parametrize("learner", ["vdn", "qmix"])
@pytest.mark.parametrize("game", UNEQUAL_TEAMS)
def test_the_value_learners_target_is_the_sum_of_the_members_rewards(trainer_with, learner, game):
    flags, sizes = UNEQUAL_TEAMS[game]
    trainer = trainer_with(f"-a adept -c heldout --learner {learner} --train.gamma 1e-9 {flags}")
    trajectories, _ = rollout_in_which_each_step_pays_1(trainer)
    replay_buffer = trainer.learner.replay_buffer
    stored = replay_buffer.add(trajectories)

    size_of_sequence = (stored.members[stored.starts] >= 0).sum(1)
    for size in sizes:
        batch = replay_buffer.gather(np.flatnonzero(size_of_sequence == size), CPU)
        assert trainer.learner.losses(batch).target_value.item() == pytest.approx(size)
