"""Playing one scenario on the native engine and on the real nmmo, until the first difference."""

from collections.abc import Iterator
from contextlib import closing
from dataclasses import replace

import numpy as np

from nmmo_sim.native.worlds import NativeWorlds
from nmmo_sim.parity.compare import first_difference
from nmmo_sim.parity.coverage import Coverage
from nmmo_sim.parity.scenarios import Scenario
from nmmo_sim.reference.worlds import NmmoWorld
from nmmo_sim.scripted.drivers import DRIVERS
from nmmo_sim.worlds import NO_ACTIONS, EpisodeStart


def play_side_by_side(scenario: Scenario) -> tuple[Coverage, str | None]:
    """Give both engines the same actions, and return what was covered and where they first differ, if they do."""
    coverage = Coverage()
    reference = NmmoWorld(scenario.world_config, number=0)
    drive = DRIVERS[scenario.driver]
    rng = np.random.default_rng(scenario.starts[0].seed)
    with closing(NativeWorlds(scenario.world_config, range(1))) as native:
        for episode, start in enumerate(_episode_starts(scenario, coverage), 1):
            frame = native.step(NO_ACTIONS, {0: start})
            reference_frame = reference.begin(start)
            while True:
                difference = first_difference(native.state[0], frame, reference, reference_frame)
                if difference:
                    return coverage, f"episode {episode}, tick {reference.env.realm.tick}: {difference}"
                coverage.record(frame, scenario.world_config)
                if frame.worlds["over"][0]:
                    break
                actions = drive(frame.select(~frame.ended), rng)
                frame = native.step(actions, {})
                reference_frame = reference.step(actions)
    return coverage, None


def _episode_starts(scenario: Scenario, coverage: Coverage) -> Iterator[EpisodeStart]:
    """Yield a scenario's own starts, and then more for as long as `coverage` has too few steps."""
    first, *later = scenario.starts
    if scenario.cast:
        first = replace(first, tasks=_cast_tasks(scenario))
    yield first
    yield from later
    while coverage.agent_steps < scenario.min_steps:
        yield EpisodeStart()


def _cast_tasks(scenario: Scenario) -> np.ndarray:
    """Return a task for each agent, such that as many tasks as possible go to an agent that will advance them."""
    able_agents = _find_able_agents(scenario)
    num_agents = scenario.world_config.env.num_agents
    task_of_agent = np.arange(num_agents) % len(able_agents)
    uncast = set(range(num_agents))
    hardest_first = sorted(range(len(able_agents)), key=lambda task: len(able_agents[task]))
    for task in hardest_first:
        candidates = able_agents[task] & uncast
        if candidates:
            agent = min(candidates)
            task_of_agent[agent] = task
            uncast.remove(agent)
    return task_of_agent


def _find_able_agents(scenario: Scenario) -> list[set[int]]:
    """Return, for each task, the agents (by id - 1) that would make progress on it in the first episode.

    The episode is rehearsed once for each task, with every agent given that task. Tasks do not change what the drivers
    do, so the actions of the first rehearsal serve for all.
    """
    world_config = scenario.world_config
    seed = scenario.starts[0].seed
    rng = np.random.default_rng(seed)
    actions_by_tick: list[np.ndarray] = []
    able_agents = []
    with closing(NativeWorlds(world_config, range(1))) as worlds:
        for task in range(len(world_config.tasks)):
            start = EpisodeStart(seed, tasks=np.full(world_config.env.num_agents, task))
            frame = worlds.step(NO_ACTIONS, {0: start})
            while not frame.worlds["over"][0]:
                tick = frame.worlds["tick"][0]
                if tick == len(actions_by_tick):
                    actions_by_tick.append(DRIVERS[scenario.driver](frame.select(~frame.ended), rng))
                frame = worlds.step(actions_by_tick[tick], {})
            made_progress = worlds.state[0]["players"]["max_progress"] > 0
            able_agents.append(set(np.flatnonzero(made_progress).tolist()))
    return able_agents
