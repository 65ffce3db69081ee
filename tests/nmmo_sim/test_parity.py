"""The native engine against the real nmmo, on every field of every tick."""

import gc
import inspect

import numpy as np
import pytest

from nmmo_sim.actions import LEFT_OUT, NUM_HEADS
from nmmo_sim.game import Event
from nmmo_sim.native.worlds import NativeWorlds
from nmmo_sim.parity import side_by_side
from nmmo_sim.parity.scenarios import TASKS, scenario
from nmmo_sim.parity.side_by_side import play_side_by_side
from nmmo_sim.reference.package import base_predicates
from nmmo_sim.reference.worlds import NmmoWorld
from nmmo_sim.tasks.definition import SIGNATURES
from nmmo_sim.worlds import EpisodeStart

SHORT_SCENARIOS = {
    "fog from the start": scenario(14, "outlaw", num_agents=24, death_fog_tick=0, map_size=96),
    "no NPCs, all resilient": scenario(17, "random", num_agents=2, num_npcs=0, resilient_population=1, episodes=2),
    "a size that is no power of two": scenario(18, "adventurer", num_agents=40, map_size=100, max_episode_length=120),
}
LONG_SCENARIOS = {
    "random actions, three episodes": scenario(11, "random", episodes=3, early_stop=8),
    "illegal actions, no immunity": scenario(12, "outlaw", episodes=2, max_episode_length=70, spawn_immunity=0),
    "fog": scenario(13, "adventurer", episodes=2, num_agents=48, death_fog_tick=30, max_episode_length=130),
    "many NPCs, one map": scenario(
        16, "outlaw", num_agents=30, num_npcs=512, map_size=144, num_maps=1, max_episode_length=150
    ),
}


def _assert_engines_agree(played):
    """Play a scenario on both engines, and return what it covered."""
    coverage, difference = play_side_by_side(played)
    assert difference is None
    assert coverage.agent_steps > 100
    return coverage


def test_we_have_every_predicate_of_nmmo_with_the_same_arguments():
    predicates = {
        name: value for name, value in vars(base_predicates).items() if inspect.isfunction(value) and name[0].isupper()
    }
    assert SIGNATURES.keys() == predicates.keys()
    for name, predicate in predicates.items():
        _game_state, _subject, *arguments = inspect.signature(predicate).parameters
        if name in ("StayAlive", "AllDead"):  # For these two, nmmo's task specs turn a `target` into the subject.
            arguments.append("target")
        assert SIGNATURES[name].keys() == set(arguments)


@pytest.mark.parametrize("name", SHORT_SCENARIOS)
def test_the_engines_agree_on_a_short_game(name):
    _assert_engines_agree(SHORT_SCENARIOS[name])


@pytest.mark.slow
@pytest.mark.parametrize("name", LONG_SCENARIOS)
def test_the_engines_agree_on_a_long_game(name):
    _assert_engines_agree(LONG_SCENARIOS[name])


@pytest.mark.slow
def test_the_engines_agree_up_to_tick_1024():
    coverage = _assert_engines_agree(scenario(15, "adventurer", num_agents=8, num_npcs=40, evaluation_maps=True))
    assert coverage.last_tick == 1024


@pytest.mark.slow
def test_the_engines_agree_on_a_game_that_reaches_every_event_and_predicate():
    coverage = _assert_engines_agree(scenario(1, "adventurer", cast=True, max_episode_length=320))
    assert coverage.missed == []
    assert len(coverage.events) == len(Event) - 1  # This game has no hill to seize.
    assert coverage.top_level >= 7
    assert coverage.aggressive_npcs_fighting > 0


def _disturb_the_generator(state):
    state["rng"]["state_low"] += 1


def _add_gold(state):
    state["entities"]["gold"][:, 1] += 1


def _add_exploration(state):
    state["players"]["exploration"] += 40


@pytest.mark.parametrize(
    ("tamper", "expected_texts"),
    [
        (_disturb_the_generator, ["generator state"]),
        (_add_gold, ["entity table[", "native 2, nmmo 1"]),
        (_add_exploration, ["frame agents.exploration[0]"]),
    ],
)
def test_a_difference_is_named_with_its_tick_and_field(monkeypatch, tamper, expected_texts):
    class TamperedWorlds(NativeWorlds):
        def step(self, actions, starts):
            if self.state["tick"][0] == 2:
                tamper(self.state)
            return super().step(actions, starts)

    monkeypatch.setattr(side_by_side, "NativeWorlds", TamperedWorlds)
    _, difference = play_side_by_side(scenario(1, "random", num_agents=4, num_maps=1))
    assert difference.startswith("episode 1, tick 3: ")
    for text in expected_texts:
        assert text in difference


def _count_game_states():
    gc.collect()
    return sum(type(thing).__name__ == "GameState" for thing in gc.get_objects())


def test_the_nmmo_engine_keeps_no_old_game_states():
    """Each holds a copy of the whole event log, so leaking one on each tick takes gigabytes in an episode."""
    world_config = scenario(
        1, "random", num_agents=len(TASKS), num_npcs=0, num_maps=1, max_episode_length=4
    ).world_config
    world = NmmoWorld(world_config, 0)
    counts = []
    for _ in range(4):
        world.begin(EpisodeStart(1, tasks=np.arange(len(TASKS))))
        while world.acting:
            world.step(np.full((len(world.acting), NUM_HEADS), LEFT_OUT))
        counts.append(_count_game_states())
    assert counts[-1] <= counts[0]
