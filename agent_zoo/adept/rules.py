"""adept's shaping is swift's, but in a contest it pays to fight."""

import numpy as np

from agent_zoo.frame_rules import events_of, is_teammate
from agent_zoo.swift import rules as swift
from nmmo_common.kernels import Kernel
from nmmo_common.rules import rule
from nmmo_sim.frame import FrameArrays
from nmmo_sim.game import Event
from nmmo_sim.games.definition import NMMO_GAMES

_IS_CONTEST = ~np.isin(NMMO_GAMES, ["AgentTraining", "TeamTraining"])


@rule
def bonus(index: int, settings: np.ndarray, before: np.ndarray, after: FrameArrays, out: np.ndarray) -> None:
    weights, agent = settings[0], after.agents[index]
    if agent.died or agent.revived:  # coming back in full health is no gain
        return
    swift.bonus(index, settings, before, after, out)
    if not _IS_CONTEST[agent.game]:
        return
    for i in events_of(after.events, agent.world):
        event = after.events[i]
        if event.entity == agent.id and event.target > 0 and not is_teammate(agent, event.target):
            out[index] += (weights.aggression_cost + weights.hit_weight) * (event.event == Event.SCORE_HIT.value)
            out[index] += weights.defeat_weight * (event.event == Event.PLAYER_KILL.value)


BONUS, RESTRICT = Kernel(bonus), swift.RESTRICT
