"""`tasks check` names the tasks that are always complete or impossible, and real play stays within its bounds."""

import itertools
import json
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from curriculum_generation.builtin import BUILTIN_SETS
from curriculum_generation.checking import GAME_FOR
from curriculum_generation.checking.bounds import first_progress_range, progress_range, why_trivial_or_impossible
from curriculum_generation.checking.limits import GameLimits
from curriculum_generation.task_data import read_entry
from nmmo_sim.actions import LEFT_OUT, NUM_HEADS
from nmmo_sim.game import LEVEL_COLUMN, EntityColumn, Event, Item
from nmmo_sim.parity.random_rules import random_scenario
from nmmo_sim.scripted.drivers import DRIVERS
from nmmo_sim.settings import EnvSettings
from nmmo_sim.tasks.definition import ITEM_EVENTS, SIGNATURES, Predicate, Task
from nmmo_sim.vector.engines import camera_of, make_worlds
from nmmo_sim.worlds import NO_ACTIONS, EpisodeStart, WorldConfig
from tests.helpers import train


def verdict(name, args, **env):
    limits = GameLimits(EnvSettings(**env).setups[0])
    return why_trivial_or_impossible(Predicate(name, args), limits) or "sound"


def write_tasks(*entries):
    Path("t.yaml").write_text("".join(f"- {json.dumps(entry)}\n" for entry in entries))


def test_check_names_what_is_always_complete_and_what_is_impossible(refuses):
    write_tasks(
        {"predicate": "HoardGold", "args": {"amount": [1, 2]}},
        {"predicate": "CountEvent", "args": {"event": "EAT_FOOD", "N": 5000}},
        {"predicate": "CountEvent", "args": {"event": "GO_FARTHEST", "N": 500}},
        {"predicate": "DefeatEntity", "args": {"agent_type": "player", "level": 1, "num_agent": 500}},
        {"predicate": "OwnItem", "args": {"item": "Hat", "level": 1, "quantity": 50}},
    )
    heading, gold, *impossible = refuses("tasks", "check", "t.yaml").splitlines()
    assert "5 to put right" in heading
    assert "amount:1)" in gold and "always complete" in gold and "starts with 1 gold" in gold
    reasons = ["1,024 ticks", "64 tiles", "127 other agents", "12 places"]
    for line, reason in zip(impossible, reasons, strict=True):
        assert "impossible" in line and reason in line


def test_check_goes_by_the_settings_that_it_is_given(succeeds, refuses):
    meals = {"predicate": "CountEvent", "args": {"event": "EAT_FOOD", "N": 1500}}
    write_tasks(meals, meals | {"reward_to": "team"})
    assert "reward_to:team" not in refuses("tasks", "check", "t.yaml")
    assert "2 to put right" in refuses("tasks", "check", "t.yaml", "--env.team-size", 2, "--env.max-episode-length", 99)
    succeeds("tasks", "check", "t.yaml", "--env.max-episode-length", 1500, "--env.num-agents", 16)
    assert "RESOURCE_SYSTEM_ENABLED is off" in refuses(
        "tasks", "check", "t.yaml", "--rule", "RESOURCE_SYSTEM_ENABLED=no"
    )

    write_tasks({"predicate": "TickGE", "args": {"num_tick": 3}})
    succeeds("tasks", "check", "t.yaml", "--env.max-episode-length", 3)


def test_of_the_built_in_tasks_only_upstreams_one_gold_is_named(succeeds):
    named = set()
    limits = {kind: GameLimits(EnvSettings(game=game).setups[0]) for kind, game in GAME_FOR.items()}
    for make_set in BUILTIN_SETS.values():
        named |= {task.name for task in make_set() if why_trivial_or_impossible(task.goal, limits[task.reward_to])}
    assert named == {"Task_HoardGold_(amount:1)_reward_to:agent"}

    write_tasks({"predicate": "HoardGold", "args": {"amount": [1, 2]}, "weight": 10})  # as `include` would give them
    assert "of a built-in set: it is always complete" in succeeds("tasks", "check", "t.yaml")
    write_tasks({"predicate": "HoardGold", "args": {"amount": 1}, "weight": 0}, {"predicate": "TickGE"})
    assert "All 2 tasks are sound" in succeeds("tasks", "check", "t.yaml")


TEAMS = {"game": "team_tasks"}
HAT = {"item": "Hat", "level": 1}


@pytest.mark.parametrize(
    ("name", "args", "key", "last_possible", "env"),
    [
        ("TickGE", {}, "num_tick", 1024, {}),
        ("CountEvent", {"event": "DRINK_WATER"}, "N", 8 * 50, TEAMS | {"max_episode_length": 50}),
        ("CountEvent", {"event": "GO_FARTHEST"}, "N", 20, {"map_size": 40}),
        ("CountEvent", {"event": "PLAYER_KILL"}, "N", 15, {"num_agents": 16, "num_npcs": 0}),
        ("CountEvent", {"event": "LEVEL_UP"}, "N", 8 * 9, {}),
        ("CountEvent", {"event": "AGENT_CULLED"}, "N", 8, TEAMS),
        ("ScoreHit", {"combat_style": "Mage"}, "N", 1024 - 19, {"num_npcs": 0}),
        ("DefeatEntity", {"agent_type": "npc", "num_agent": 1}, "level", 9, {}),
        ("AttainSkill", {"skill": "Melee", "num_agent": 1}, "level", 2, {"max_episode_length": 15}),
        ("AttainSkill", {"skill": "Melee", "num_agent": 1}, "level", 12, {"rules": {"PROGRESSION_LEVEL_MAX": 12}}),
        ("GainExperience", {"skill": "Fishing", "num_agent": 1}, "experience", 30 * 1024, {}),
        ("HoardGold", {}, "amount", 128, {"num_npcs": 0}),
        ("SpendGold", {}, "amount", 99 * 1024, {}),
        ("OwnItem", HAT, "quantity", 8 * 12, TEAMS),
        ("OwnItem", {"item": "Arrow", "quantity": 500}, "level", 10, {}),
        ("HarvestItem", {"item": "Arrow", "quantity": 1}, "level", 1, {"num_npcs": 0}),
        ("ConsumeItem", {"item": "Ration", "level": 1}, "quantity", 1024, {}),
        ("ListItem", HAT, "quantity", 1024, {}),
        ("EquipItem", HAT, "num_agent", 8, TEAMS),
        ("FullyArmed", {"combat_style": "Range", "num_agent": 1}, "level", 9, {}),
        ("DistanceTraveled", {}, "dist", 128, {}),
        ("OccupyTile", {"col": 80}, "row", 26, {"max_episode_length": 10}),
    ],
)
def test_a_task_is_impossible_just_past_the_games_limit(name, args, key, last_possible, env):
    assert verdict(name, args | {key: last_possible}, **env) == "sound"
    assert "impossible" in verdict(name, args | {key: last_possible + 1}, **env)


@pytest.mark.parametrize(
    ("name", "args", "env"),
    [
        ("TickGE", {"num_tick": 1}, {}),
        ("StayAlive", {}, {}),
        ("CheckAgentStatus", {"target": "all_foes", "status": "alive"}, {}),
        ("InventorySpaceGE", {"space": 12}, {}),
        ("CanSeeTile", {"tile_type": "Grass"}, {}),
        ("CanSeeAgent", {"target": "my_team_leader"}, TEAMS),
        ("AllMembersWithinRange", {"dist": 5}, TEAMS),
        ("HoardGold", {"amount": 8}, TEAMS),
        ("AttainSkill", {"skill": "Mage", "level": 3, "num_agent": 1}, {"rules": {"PROGRESSION_BASE_LEVEL": 3}}),
    ],
)
def test_what_an_episode_begins_with_is_always_complete(name, args, env):
    assert "always complete" in verdict(name, args, **env)


def test_a_goal_is_judged_by_all_its_terms():
    limits = GameLimits(EnvSettings().setups[0])
    no_kills = {"sum": [1, {"product": [-1, {"CountEvent": {"event": "PLAYER_KILL", "N": 1}}]}]}
    [at_once] = read_entry({"name": "Peaceful", "goal": no_kills})
    [for_long] = read_entry({"name": "Peaceful", "goal": {"product": [no_kills, {"TickGE": {"num_tick": 100}}]}})
    assert "always complete" in why_trivial_or_impossible(at_once.goal, limits)
    assert why_trivial_or_impossible(for_long.goal, limits) is None


@pytest.mark.parametrize("rules", [{}, {"MAP_CENTER": 96, "NPC_LEVEL_MIN": 3, "NPC_LEVEL_MAX": 7}])
def test_the_strongest_npc_that_spawns_is_the_strongest_that_may_be_asked_for(rules):
    settings = EnvSettings(num_maps=2, num_agents=1, num_npcs=512, rules=rules | {"NPC_SPAWN_ATTEMPTS": 1000})
    top_level = 0
    with closing(make_worlds(WorldConfig([next(every_predicate("agent"))], settings), 1)) as worlds:
        actions = NO_ACTIONS
        for seed in range(10):
            worlds.step(actions, {0: EpisodeStart(seed)})
            actions = np.zeros((1, NUM_HEADS), np.int32)
            entities = camera_of(worlds).overview().entities
            top_level = max(top_level, entities[:, list(LEVEL_COLUMN.values())].max())
    limits = GameLimits(settings.setups[0])
    assert limits.npc_kills(top_level).most > 0
    assert limits.npc_kills(top_level + 1).most == 0


def test_statistics_of_a_run_in_which_no_life_has_ended_say_so(succeeds, refuses):
    succeeds(*train("run", steps=1))
    assert "lives that have ended" in refuses("tasks", "stats", "runs/run")
    assert "not a run" in refuses("tasks", "stats", "runs")


# Bounds against real play

# An amount is so large that no progress is clipped at 1, which would hide a bound that is too low.
_AMOUNTS = dict.fromkeys(("N", "amount", "quantity", "experience", "num_agent", "num_tick", "num_ticks"), (1, 10**9))
_NUMBERS = _AMOUNTS | {
    "level": (0, 1, 2, 4),
    "dist": (-1, 3, 1000),
    "space": (0, 12, 13),
    "row": (64, 80),
    "col": (64, 200),
    "progress_bonus": (-0.5, 0.5),
    "seize_bonus": (0.3,),
}


def every_predicate(reward_to):
    """Yield a task for every predicate, with every name that it takes and some numbers."""
    for name, signature in SIGNATURES.items():
        choices = [takes if isinstance(takes, tuple) else _NUMBERS[key] for key, takes in signature.items()]
        for values in itertools.product(*choices):
            args = dict(zip(signature, values, strict=True))
            if not (name == "DistanceTraveled" and args["dist"] < 0):
                yield Task(name, args, Predicate(name, args), reward_to=reward_to)


def random_settings(seed):
    """Return short episodes of a game that draws tasks, on a small map, under random rules."""
    scenarios = (random_scenario(1000 * seed + attempt, max_agents=64, ticks=50) for attempt in itertools.count())
    envs = (scenario.world_config.env for scenario in scenarios)
    return next(env for env in envs if env.game == list(GAME_FOR.values())[seed % 2] and env.map_size <= 64)


def play_every_task(env, tasks, choose_actions, ticks):
    """Yield the agents of each frame after the first, in enough worlds for each task to have a team."""
    [setup] = env.setups
    num_worlds = -(-len(tasks) // setup.num_teams)
    task_of_agent = np.resize(np.arange(len(tasks)), (num_worlds, setup.num_teams)).repeat(setup.team_size, axis=1)
    starts = {world: EpisodeStart(world, tasks=task_of_agent[world]) for world in range(num_worlds)}
    with closing(make_worlds(WorldConfig(tasks, env), num_worlds)) as worlds:
        frame = worlds.step(NO_ACTIONS, starts)
        while ticks and not frame.ended.all():
            frame = worlds.step(choose_actions(frame.select(~frame.ended)), {})
            ticks -= 1
            yield frame.agents


SEEDS = [0, *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(1, 8))]


@pytest.mark.parametrize("seed", SEEDS)
def test_play_under_random_rules_stays_within_the_bounds(seed):
    env = random_settings(seed)
    [setup] = env.setups
    limits = GameLimits(setup)
    tasks = list(every_predicate(setup.game.reward_to))
    assert {task.label for task in tasks} == set(SIGNATURES)

    def assert_within(bounds, agents):
        low, high = np.clip(bounds, 0, 1)[agents["task"]].T
        is_outside = (agents["progress"] < low) | (agents["progress"] > high)
        assert [tasks[index].name for index in np.unique(agents["task"][is_outside])] == []

    [idle] = play_every_task(env, tasks, lambda frame: np.full((len(frame), NUM_HEADS), LEFT_OUT, np.int32), ticks=1)
    assert_within([first_progress_range(task.goal, limits) for task in tasks], idle)

    bounds = np.array([progress_range(task.goal, limits) for task in tasks])
    rng = np.random.default_rng(seed)
    progressed = set()
    for agents in play_every_task(env, tasks, lambda frame: DRIVERS["rowdy"](frame, rng), ticks=limits.ticks):
        assert_within(bounds, agents)
        progressed.update(agents["task"][agents["progress"] > 0].tolist())
    assert len({tasks[index].label for index in progressed}) > 15


@pytest.mark.parametrize("seed", SEEDS)
def test_no_event_or_level_of_any_team_is_beyond_the_limits(seed):
    """This looks at the events of all the teams, where a task's progress shows only those of the team that has it."""
    env = random_settings(seed)
    [setup] = env.setups
    limits = GameLimits(setup)
    counts = np.zeros((setup.num_teams, max(Event) + 1), int)
    task = replace(next(every_predicate("agent")), reward_to=setup.game.reward_to)
    rng = np.random.default_rng(seed)
    with closing(make_worlds(WorldConfig([task], env), 1)) as worlds:
        frame = worlds.step(NO_ACTIONS, {0: EpisodeStart(seed)})
        while not frame.ended.all():
            frame = worlds.step(DRIVERS["rowdy"](frame.select(~frame.ended), rng), {})
            events = frame.events[frame.events["entity"] > 0]
            np.add.at(counts, ((events["entity"] - 1) // setup.team_size, events["event"]), 1)
            for event, kind, level, target in events[["event", "type", "level", "target"]].tolist():
                if event in (*ITEM_EVENTS.values(), Event.EQUIP_ITEM, Event.LOOT_ITEM):
                    assert limits.item_for(Event(event), Item(kind), level).most > 0
                elif event == Event.PLAYER_KILL:
                    assert (limits.agent_kills if target > 0 else limits.npc_kills)(level).most > 0

            is_npc = frame.entities[:, EntityColumn.ID] < 0
            for skill, column in LEVEL_COLUMN.items():
                assert (frame.entities[~is_npc, column] <= limits.skill_level(skill).most).all()
                assert not is_npc.any() or limits.npc_kills(frame.entities[is_npc, column].max()).most > 0
    assert counts.any()
    assert [event.name for event in Event if counts[:, event].max() > limits.events(event).most] == []
