"""The native engine against the real nmmo, on every field of every tick."""

import gc
import inspect

import numpy as np
import pytest

from nmmo_sim.actions import NUM_HEADS
from nmmo_sim.game import Event
from nmmo_sim.native.worlds import NativeWorlds
from nmmo_sim.parity import side_by_side
from nmmo_sim.parity.scenarios import TASKS, scenario
from nmmo_sim.parity.side_by_side import play_side_by_side
from nmmo_sim.reference.package import base_predicates
from nmmo_sim.reference.worlds import NmmoWorld
from nmmo_sim.tasks.definition import SIGNATURES
from nmmo_sim.worlds import EpisodeStart

SCENARIOS = {
    "random actions, three episodes": scenario(11, "random", episodes=3, early_stop=8),
    "illegal actions, no immunity": scenario(12, "outlaw", episodes=2, max_episode_length=70, spawn_immunity=0),
    "fog": scenario(13, "adventurer", episodes=2, num_agents=48, death_fog_tick=30, max_episode_length=130),
    "fog from the start": scenario(14, "outlaw", num_agents=24, death_fog_tick=0, map_size=96),
    "few agents to tick 1024": scenario(15, "adventurer", num_agents=8, num_npcs=40, evaluation_maps=True),
    "many NPCs, one map": scenario(
        16, "outlaw", num_agents=30, num_npcs=512, map_size=144, num_maps=1, max_episode_length=150
    ),
    "no NPCs, all resilient": scenario(17, "random", num_agents=2, num_npcs=0, resilient_population=1, episodes=2),
    "a size that is no power of two": scenario(18, "adventurer", num_agents=40, map_size=100, max_episode_length=120),
}


def test_we_have_every_predicate_of_nmmo_with_the_same_arguments():
    theirs = {name: f for name, f in vars(base_predicates).items() if inspect.isfunction(f) and name[0].isupper()}
    assert SIGNATURES.keys() == theirs.keys()
    for name, function in theirs.items():
        # nmmo's task specs turn a `target` into the subject for these two.
        relative = {"target"} if name in ("StayAlive", "AllDead") else set()
        assert SIGNATURES[name].keys() == set(list(inspect.signature(function).parameters)[2:]) | relative


@pytest.mark.parametrize("name", SCENARIOS)
def test_engines_agree(name):
    coverage, difference = play_side_by_side(SCENARIOS[name])
    assert difference is None
    assert coverage.agent_steps > 100
    if "1024" in name:
        assert coverage.last_tick == 1024


def test_every_event_and_predicate_is_reached_and_agrees():
    coverage, difference = play_side_by_side(scenario(1, "adventurer", cast=True, max_episode_length=320))
    assert difference is None
    assert coverage.missed == []
    assert len(coverage.events) == len(Event) - 1
    assert coverage.top_level >= 7
    assert coverage.aggressive_npcs_fighting > 0


@pytest.mark.parametrize(
    ("tamper", "named"),
    [
        (lambda world: world["rng"]["state_low"].__iadd__(1), "generator state"),
        (lambda world: world["entities"]["gold"][:, 1].__iadd__(1), "entity table[|native 2, nmmo 1"),
        (lambda world: world["players"]["exploration"].__iadd__(40), "frame agents.exploration[0]"),
    ],
)
def test_a_difference_is_named_with_its_tick_and_field(monkeypatch, tamper, named):
    class Tampered(NativeWorlds):
        def step(self, actions, starts):
            if self.state["tick"][0] == 2:
                tamper(self.state)
            return super().step(actions, starts)

    monkeypatch.setattr(side_by_side, "NativeWorlds", Tampered)
    _, difference = play_side_by_side(scenario(1, "random", num_agents=4, num_maps=1))
    assert difference.startswith("episode 1, tick 3: ")
    assert all(part in difference for part in named.split("|"))


def test_the_nmmo_engine_keeps_no_old_game_states():
    """Each holds a copy of the whole event log, so a leak of one a tick takes gigabytes in an episode."""

    def game_states():
        gc.collect()
        return sum(type(thing).__name__ == "GameState" for thing in gc.get_objects())

    game = scenario(1, "random", num_agents=len(TASKS), num_npcs=0, num_maps=1, max_episode_length=4).rules
    world, counts = NmmoWorld(game, 0), []
    for _ in range(4):
        world.begin(EpisodeStart(1, tasks=np.arange(len(TASKS))))
        while world.acting:
            world.step(np.full((len(world.acting), NUM_HEADS), -1))
        counts.append(game_states())
    assert counts[-1] <= counts[0]
