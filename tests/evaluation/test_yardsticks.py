"""The scripted players that policies are measured against."""

import subprocess
import sys

import numpy as np
import pytest

from agent_zoo.core.players.yardsticks import Yardstick
from nmmo_common.compute.tensors import CPU
from nmmo_sim.actions import Head
from nmmo_sim.game import ENTITY_COLUMNS, Event
from nmmo_sim.reference.package import scripted_bots
from nmmo_sim.tensor_frame import TensorFrame
from nmmo_sim.vector.engines import make_worlds
from nmmo_sim.worlds import NO_ACTIONS, EpisodeStart
from tests.helpers import ROOT, busy_frames, make_world_config


@pytest.mark.parametrize("name", ["random", "forager"])
def test_yardsticks_act_legally(name):
    frame = busy_frames()[0]
    actions = Yardstick(name, 0).act(TensorFrame.of(frame, CPU)).actions
    legal = frame.legal()
    for head in Head:
        assert legal[head][np.arange(len(frame)), actions[:, head]].all(), head


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "bot_class", "typical_event"),
    [("nmmo-mage", "Mage", Event.SCORE_HIT), ("nmmo-fisher", "Fisher", Event.HARVEST_ITEM)],
)
def test_nmmos_bots_play_from_frames_as_they_do_inside_nmmo(name, bot_class, typical_event):
    world_config = make_world_config(num_agents=12, num_npcs=120, spawn_immunity=0)
    start = {0: EpisodeStart(seed=2)}

    nmmo_worlds = make_worlds(world_config, 1, "nmmo", "serial")
    nmmo_worlds.step(NO_ACTIONS, start)
    env = nmmo_worlds.worlds[0].env
    bots = {agent: getattr(scripted_bots, bot_class)(env.config, agent) for agent in env.agents}
    rng = np.random.default_rng(5)

    native_worlds = make_worlds(world_config, 1)
    frame = native_worlds.step(NO_ACTIONS, start)
    yardstick = Yardstick(name, 5)

    events_seen = set()
    for _ in range(80):
        for bot in bots.values():
            bot.set_rng(rng)
        env.step({agent: bots[agent](env.obs[agent]) for agent in sorted(env.realm.players)})
        frame = native_worlds.step(yardstick.act(frame.select(~frame.ended)).actions, {})
        for agent in frame.select(~frame.ended).agents:
            state_in_nmmo = list(vars(env.obs[agent["id"]].agent).values())[:ENTITY_COLUMNS]
            np.testing.assert_array_equal(agent["state"], state_in_nmmo)
        events_seen.update(frame.events["event"].tolist())
    assert {Event.EAT_FOOD, typical_event} <= events_seen


PRINT_HEADS_USED_BY_EACH_YARDSTICK = """
from agent_zoo.core.players.naming import YARDSTICKS
from agent_zoo.core.players.yardsticks import Yardstick
from nmmo_common.compute.tensors import CPU
from nmmo_sim.tensor_frame import TensorFrame
from tests.helpers import busy_frames

frame = busy_frames()[0]
living = TensorFrame.of(frame.select(~frame.agents["died"]), CPU)
for name in YARDSTICKS:
    actions = Yardstick(name, 0).act(living).actions
    print((actions >= 0).any(axis=0).sum())
"""


@pytest.mark.slow
def test_every_bot_plays_in_a_process_that_has_made_no_nmmo_env():
    output = subprocess.check_output([sys.executable, "-c", PRINT_HEADS_USED_BY_EACH_YARDSTICK], cwd=ROOT)
    heads_used = sorted(int(line) for line in output.split())
    assert len(heads_used) == 12
    assert min(heads_used[1:]) >= 4  # All but nmmo-forage also trade.
