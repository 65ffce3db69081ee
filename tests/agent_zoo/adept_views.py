"""Ways to show adept a made-up frame, and to read the features that it computes."""

import numpy as np

from curriculum_generation.structure_encoder import MIN_READABLE_WIDTH
from nmmo_sim.frame import Frame
from nmmo_sim.game import EntityColumn, Material
from nmmo_sim.games.definition import NMMO_GAMES
from tests.helpers import make_actor, make_policy


def policy_with(switches, **rewards):
    policy = make_policy("adept", task_width=MIN_READABLE_WIDTH, **rewards)
    policy.network.shape.options.update(switches)
    return policy


def recording_actor(policy):
    actor = make_actor(policy)
    actor.keeps_observations = True
    return actor


def actor_with(switches, **rewards):
    return recording_actor(policy_with(switches, **rewards))


def agents_on_grass(count, tick, game="AgentTraining"):
    """Return a frame of agents that see nobody, 40 tiles north and 20 tiles east of the centre."""
    frame = Frame.zeros(count)
    agents = frame.agents
    agents["id"] = agents["leader"] = agents["state"][:, EntityColumn.ID] = 1 + np.arange(count)
    agents["team_size"] = 1
    agents["tick"] = agents["state"][:, EntityColumn.TIME_ALIVE] = tick
    agents["game"] = NMMO_GAMES.index(game)
    agents["tiles"] = Material.GRASS
    agents["state"][:, [EntityColumn.ROW, EntityColumn.COL]] = 40, 100
    agents["masks"] = 255
    return frame


def shown(actor, frame):
    """Let the actor see a frame, and return the `STEP` record of each agent."""
    actor.act(frame)
    return actor.store.features.steps.rows.numpy()[len(actor.store) - len(frame) : len(actor.store)]
