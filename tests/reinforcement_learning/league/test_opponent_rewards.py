"""Rewards that depend on how the opponents fare."""

from pathlib import Path

import numpy as np
import pytest
import torch

import nmmo_lab
from agent_zoo.core.policies.policy_file import load_policy, save_policy
from agent_zoo.settings import WrapperSettings
from nmmo_sim.frame import Frame
from nmmo_sim.game import Event
from reinforcement_learning.league.opponent_rewards import reward_for_deaths
from tests.helpers import make_policy

# Agents meet at once, and one blow kills.
DEADLY = (
    "-c heldout --train.pool-kernel 0,1 --env.map-size 32 --env.spawn-immunity 0 --env.max-episode-length 10 "
    "--rule PROFESSION_SYSTEM_ENABLED=false --rule PROGRESSION_MELEE_BASE_DAMAGE=200 "
)


def test_a_death_pays_its_world_and_its_killer_for_the_progress_that_was_lost():
    is_opponent = np.array([[False, True, False, True], [False, True, True, True]])
    dead = Frame.zeros(agents=4).agents
    dead["world"] = [0, 0, 0, 1]
    dead["id"] = [1, 2, 4, 2]  # The first is the learner's own.
    dead["max_progress"] = [0, 0.25, 1, 0.4]
    dead["killer"] = [3, 3, 1, -1]

    reward = reward_for_deaths(WrapperSettings(opponent_loss_weight=8, opponent_kill_weight=100), dead, is_opponent)
    np.testing.assert_allclose(reward[~is_opponent], [3, 3 + 75, 1.6])


def test_only_killing_one_of_the_learners_own_agents_is_charged():
    is_opponent = np.array([[False, True, False, False, False]])
    dead = Frame.zeros(agents=4).agents
    dead["id"] = [1, 2, 4, 5]
    dead["killer"] = [3, 3, -1, 0]
    assert reward_for_deaths(WrapperSettings(own_kill_cost=2), dead, is_opponent).tolist() == [[0, 0, -2, 0, 0]]


def first_rollout(trainer):
    trainer.seats.draw_opponents(["random"], 0)
    return trainer.collector.collect()


@pytest.mark.parametrize("agent", ["hybrid", "swift"])
def test_the_settings_pay_what_a_wrapper_works_out_from_the_opponents_frame(trainer_with, agent):
    plain = first_rollout(trainer_with(f"-a {agent} {DEADLY}"))
    weights = "--reward-wrapper.opponent-loss-weight 8 --reward-wrapper.opponent-kill-weight 100"
    by_settings = first_rollout(trainer_with(f"-a {agent} {DEADLY} {weights}"))

    def opponent_bonus(before, after, opponents):
        assert (after.agents["id"] % 2 == 1).all()
        assert (opponents.agents["id"] % 2 == 0).all()
        bonus = np.zeros(len(after))
        for victim in opponents.agents[opponents.agents["died"]]:
            in_its_world = after.agents["world"] == victim["world"]
            is_killer = after.agents["id"] == victim["killer"]
            bonus += in_its_world * (1 + 100 * is_killer) * (1 - victim["max_progress"])
        return bonus

    trainer = trainer_with(f"-a {agent} {DEADLY}")
    trainer.policy.wrapper.opponent_bonus = opponent_bonus
    torch.testing.assert_close(first_rollout(trainer).reward, by_settings.reward)

    gain = by_settings.reward - plain.reward
    assert gain.min() == 0
    assert gain.max() > 50
    assert ((gain > 0.5) & (gain < 10)).any()


def test_a_hit_pays_only_if_it_lands_on_an_opponent(trainer_with):
    plain = first_rollout(trainer_with(f"-a hybrid {DEADLY}"))
    by_setting = first_rollout(trainer_with(f"-a hybrid {DEADLY} --reward-wrapper.opponent-hit-weight 3"))
    targets = []

    def opponent_bonus(before, after, opponents):
        bonus = np.zeros(len(after))
        for hit in after.events[after.events["event"] == Event.SCORE_HIT]:
            is_attacker = (after.agents["world"] == hit["world"]) & (after.agents["id"] == hit["entity"])
            targets.extend([hit["target"]] * is_attacker.sum())
            if hit["target"] > 0 and hit["target"] % 2 == 0:
                bonus += 3 * is_attacker
        return bonus

    trainer = trainer_with(f"-a hybrid {DEADLY}")
    trainer.policy.wrapper.opponent_bonus = opponent_bonus
    torch.testing.assert_close(first_rollout(trainer).reward, by_setting.reward)
    assert (by_setting.reward - plain.reward).max() == pytest.approx(3)
    kinds_hit = {"NPC" if target < 0 else ("opponent", "own")[target % 2] for target in targets}
    assert kinds_hit == {"NPC", "opponent", "own"}


def test_a_policy_file_has_the_weights_only_if_they_were_used():
    save_policy(make_policy(opponent_kill_weight=2), Path("exploiter.pt"))
    stored = torch.load("exploiter.pt")["reward_wrapper"]
    assert [name for name in stored if name.startswith("opponent")] == ["opponent_kill_weight"]
    assert load_policy(Path("exploiter.pt")).wrapper.settings.opponent_kill_weight == 2


def test_an_environment_refuses_them_since_it_has_no_opponents():
    with pytest.raises(nmmo_lab.UserError, match="opponent_loss_weight, which only"):
        nmmo_lab.parallel_env(reward_wrapper="swift", reward_settings={"opponent_loss_weight": 1})
