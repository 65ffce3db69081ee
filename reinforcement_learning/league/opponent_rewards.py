"""The part of a learner's reward that depends on how its opponents fare, with which exploiters and defenders train.

A death pays for the task progress that an opponent still lacked when it died, since that is lost for good. Nothing is
charged for the progress that opponents make: an agent could escape such a charge by dying early.
"""

import numpy as np
from torch import Tensor

from agent_zoo.rewards import RewardWrapper
from agent_zoo.settings import WrapperSettings
from nmmo_common.compute.tensors import RecordTensor
from nmmo_sim.game import Event


def has_own_opponent_bonus(wrapper: RewardWrapper) -> bool:
    """Return whether a wrapper overrides `opponent_bonus`, which needs the opponents' frame on the host."""
    return getattr(wrapper.opponent_bonus, "__func__", None) is not RewardWrapper.opponent_bonus


def reward_for_deaths(settings: WrapperSettings, dead: np.ndarray, is_opponent: np.ndarray) -> np.ndarray:
    """Return what the deaths of one tick pay each seat, as [worlds, seats of a world].

    Args:
        settings: The weights.
        dead: The `AGENT_DTYPE` records of the agents that have just died, whoever played them.
        is_opponent: [worlds, seats of a world], whether an opponent holds each seat.
    """
    was_opponent = is_opponent[dead["world"], dead["id"] - 1]
    victims = dead[was_opponent]
    lost_progress = 1 - victims["max_progress"]

    num_worlds = len(is_opponent)
    mean_lost_progress = np.bincount(victims["world"], lost_progress, num_worlds) / is_opponent.sum(axis=1).clip(1)
    reward = np.zeros(is_opponent.shape)
    reward += settings.opponent_loss_weight * mean_lost_progress[:, None]

    by_agent = victims["killer"] > 0  # An NPC has a negative id.
    killers_seats = (victims["world"][by_agent], victims["killer"][by_agent] - 1)
    np.add.at(reward, killers_seats, settings.opponent_kill_weight * lost_progress[by_agent])

    own_victims = dead[~was_opponent & (dead["killer"] > 0)]
    np.subtract.at(reward, (own_victims["world"], own_victims["killer"] - 1), settings.own_kill_cost)
    return reward


def hits_on_opponents(events: RecordTensor, is_opponent: Tensor) -> Tensor:
    """Return how many opponents each seat's agent has hit on one tick, as [worlds, seats of a world].

    Args:
        events: The tick's `EVENT_DTYPE` records.
        is_opponent: [worlds, seats of a world], whether an opponent holds each seat. It is on the events' device.
    """
    world = events["world"].long()
    # An NPC has a negative id, which is clamped to a seat here, and is then left out of the count.
    attacker_seat = (events["entity"].long() - 1).clamp(0, is_opponent.shape[1] - 1)
    victim_seat = (events["target"].long() - 1).clamp(0, is_opponent.shape[1] - 1)
    is_between_agents = (events["entity"] > 0) & (events["target"] > 0)
    counts = (events["event"] == Event.SCORE_HIT) & is_between_agents & is_opponent[world, victim_seat]
    hits = world.new_zeros(is_opponent.shape)
    return hits.index_put_((world, attacker_seat), counts.long(), accumulate=True)
