"""An observation in words, the helpers of a bot, and the guides' examples that use them."""

import copy
import functools
import re
import runpy
import shlex
import shutil
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import nmmo_lab
from nmmo_lab.bots import attack, me, others, step_towards, use
from nmmo_sim import padded
from nmmo_sim.game import COL_STEP, ROW_STEP, VIEW_SIDE, VISION, Direction, EntityColumn, Item, ItemColumn, Material
from scripts.site_hooks import first_column
from tests.evaluation.support import env_flags
from tests.helpers import HELDOUT, ROOT, busy_frames, code_blocks

SMALL_GAME = env_flags({"num_agents": 8, "num_npcs": 32, "num_maps": 2, "max_episode_length": 40})
MATERIAL_OF_MARK = {"F": Material.FISH, "#": Material.STONE, "~": Material.WATER, "f": Material.FOILAGE}


@functools.cache
def busy_observations():
    frame = busy_frames()[0]
    extras = padded.Extras(fog=True, communication=True, game=True)
    return padded.observations(frame.select(~frame.ended), np.zeros((len(HELDOUT.tasks), 1)), extras)


def scene(*rows):
    """Return the observation of agent 1, alone at row 50 and column 60 amid stone. Its own tile is marked "@"."""
    observation = copy.deepcopy(busy_observations()[0])
    for key in ("Game", "Communication"):
        del observation[key]
    del observation["ActionTargets"]["Comm"]
    for key in ("Entity", "Inventory", "Market"):
        observation[key][:] = 0
    for masks in observation["ActionTargets"].values():
        for mask in masks.values():
            mask[:-1] = 0
    observation["AgentId"] = 1
    set_row(observation["Entity"][0], EntityColumn, id=1, row=50, col=60, health=90, food=70, water=30, gold=4)

    materials = np.full((VIEW_SIDE, VIEW_SIDE), Material.STONE)
    [(own_row, own_col)] = [(index, row.index("@")) for index, row in enumerate(rows) if "@" in row]
    for row, marks in enumerate(rows):
        for col, mark in enumerate(marks):
            materials[VISION + row - own_row, VISION + col - own_col] = MATERIAL_OF_MARK.get(mark, Material.GRASS)
    tile_rows, tile_cols = np.indices(materials.shape) - VISION
    observation["Tile"] = np.column_stack([50 + tile_rows.ravel(), 60 + tile_cols.ravel(), materials.ravel()])
    return observation


def set_row(values, columns, /, **by_name):
    for name, value in by_name.items():
        values[columns[name.upper()]] = value


def move(direction):
    return {"Move": {"Direction": direction}}


def test_a_description_says_what_the_agent_sees_holds_and_may_do():
    observation = scene("f..", ".@.", "..~")
    targets = observation["ActionTargets"]
    set_row(observation["Entity"][1], EntityColumn, id=9, row=46, col=60, health=80, mage_level=2)
    set_row(observation["Entity"][2], EntityColumn, id=-3, npc_type=3, row=51, col=58, health=40, range_level=5)
    set_row(observation["Entity"][0], EntityColumn, fishing_level=3, attacker_id=-3)
    set_row(observation["Inventory"][0], ItemColumn, id=5, type_id=Item.HAT, level=2, quantity=1, equipped=1)
    set_row(observation["Inventory"][1], ItemColumn, id=6, type_id=Item.ARROW, level=1, quantity=7)
    set_row(observation["Market"][0], ItemColumn, id=7, type_id=Item.POTION, level=1, quantity=1, listed_price=3)
    targets["Move"]["Direction"][[Direction.NORTH, Direction.WEST]] = 1
    targets["Attack"]["Target"][2] = 1
    targets["Use"]["InventoryItem"][:2] = 1
    targets["Sell"]["InventoryItem"][1] = 1
    targets["Buy"]["MarketItem"][0] = 1
    targets["GiveGold"]["Target"][1] = 1

    assert nmmo_lab.describe(observation).splitlines() == [
        "Tick 80. You are agent 1 at row 50, column 60. The map's centre is 30 south 20 east.",
        "Health 90, food 70, water 30, gold 4. Levels: fishing 3. Last attacked by NPC -3.",
        "Nearest resources: water 1 south 1 east; foliage 1 north 1 west.",
        "You see NPC -3 (aggressive, level 5, health 40) 1 south 2 west; agent 9 (level 2, health 80) 4 north.",
        "You hold level 2 hat (equipped), level 1 arrow x7.",
        "You may move north, west; attack NPC -3; use arrow; sell arrow; buy level 1 potion for 3; give gold.",
    ]


@given(seed=st.integers(0, 2**32 - 1), size=st.sampled_from([1, 10, 1000, 2**15 - 10]))
def test_the_fullest_observation_takes_fewer_than_2000_characters(seed, size):
    rng = np.random.default_rng(seed)
    observation = copy.deepcopy(busy_observations()[0])
    for key in ("Entity", "Inventory", "Market", "Communication", "Game"):
        observation[key][:] = rng.integers(size, size + 9, observation[key].shape)
    observation["Game"][padded.GAME_FACTS.index("systems")] = 1023
    entities = observation["Entity"]
    entities[:, EntityColumn.ID] = -(2**15) + np.arange(len(entities))
    entities[:, EntityColumn.NPC_TYPE] = rng.integers(-1, 4, len(entities))
    entities[0, EntityColumn.ID] = observation["AgentId"] = 512
    entities[:, [EntityColumn.ROW, EntityColumn.COL]] = rng.integers(10, 17, (len(entities), 2))
    entities[0, [EntityColumn.ROW, EntityColumn.COL]] = 13
    observation["Communication"][:, 1:3] = 150
    observation["Tile"][:, :2] = np.indices((VIEW_SIDE, VIEW_SIDE)).reshape(2, -1).T + 6
    observation["Tile"][:, 2] = rng.integers(0, len(Material), VIEW_SIDE**2)
    observation["Tile"][:, 3] = size
    observation["CurrentTick"] = 8192
    for key in ("Inventory", "Market"):
        observation[key][:, ItemColumn.TYPE_ID] = rng.choice(list(Item), len(observation[key]))
        observation[key][:, ItemColumn.EQUIPPED] = rng.random(len(observation[key])) < 0.2
    for masks in observation["ActionTargets"].values():
        for mask in masks.values():
            mask[:] = 1

    text = nmmo_lab.describe(observation)
    assert 1200 < len(text) < 2000
    assert re.search(r"You see .* and \d+ more\.", text)


def test_a_team_and_its_messages_are_described():
    env = nmmo_lab.parallel_env(game="comm_together", num_agents=16, num_maps=1)
    env.reset(seed=1)
    observations, *_ = env.step({2: {"Comm": {"Token": 41}}})
    text = nmmo_lab.describe(observations[1])
    assert "of the team of agents 1 to 8" in text
    assert re.search(r"You hear agent 2 \([^;]*\) says 41;", text)
    assert "food" not in text
    assert text.endswith("send a token.")


def test_the_dead_are_described_and_do_nothing():
    frame = busy_frames()[0].select(np.arange(1))
    frame.agents["died"] = True
    frame.agents["seen_count"] = 0
    [observation] = padded.observations(frame, np.zeros((len(HELDOUT.tasks), 1)))
    assert nmmo_lab.describe(observation).endswith("you are dead.")
    assert step_towards(observation, "water") == step_towards(observation, (80, 80)) == {}


@pytest.mark.parametrize(
    ("rows", "goal", "expected"),
    [
        (["f#@", ".#.", "..."], "foliage", move(Direction.SOUTH)),
        (["f#@", ".#.", "..."], Material.FOILAGE, move(Direction.SOUTH)),
        (["f#@", ".#.", "..."], (50, 58), move(Direction.SOUTH)),
        (["f#@"], "foliage", {}),
        (["@.."], "ore", {}),
        (["@.~"], "water", move(Direction.EAST)),
        (["@~"], "water", move(Direction.STAY)),
        (["@."], (50, 60), move(Direction.STAY)),
        (["@", "."], (150, 60), move(Direction.SOUTH)),
        (["@", "."], (0, 60), {}),
    ],
)
def test_a_step_goes_round_obstacles_and_stops_beside_water(rows, goal, expected):
    assert step_towards(scene(*rows), goal) == expected


def test_steps_lead_to_water_in_a_real_game():
    env = nmmo_lab.parallel_env(num_agents=16, num_npcs=1, num_maps=1)
    observations, _ = env.reset(seed=1)
    seekers = [agent for agent in env.agents if step_towards(observations[agent], "water")]
    for _ in range(18):
        actions = {agent: step_towards(observations[agent], "water") for agent in seekers}
        before = observations
        observations, *_ = env.step(actions)
        for agent, action in actions.items():
            direction = action["Move"]["Direction"]
            assert me(observations[agent]).row - me(before[agent]).row == ROW_STEP[direction]
            assert me(observations[agent]).col - me(before[agent]).col == COL_STEP[direction]
    assert len(seekers) > 4
    assert all(me(observations[agent]).water == 100 for agent in seekers)


def test_an_attack_points_at_the_row_of_an_id_that_is_in_reach():
    num_attacks = 0
    for observation in busy_observations():
        own = me(observation)
        for other in others(observation):
            action = attack(observation, other.id, "mage")
            assert bool(action) == (max(abs(other.row - own.row), abs(other.col - own.col)) <= 3)
            if action:
                assert action["Attack"]["Style"] == 2
                assert observation["Entity"][action["Attack"]["Target"], EntityColumn.ID] == other.id
                num_attacks += 1
    assert num_attacks > 10


def test_the_best_usable_item_is_used_and_never_taken_off():
    observation = scene("@")
    for option, level in enumerate([1, 2, 9]):
        set_row(observation["Inventory"][option], ItemColumn, id=option + 1, type_id=Item.HAT, level=level)
    observation["ActionTargets"]["Use"]["InventoryItem"][:2] = 1
    assert use(observation, "hat") == use(observation, Item.HAT) == {"Use": {"InventoryItem": 1}}
    assert use(observation, "ration") == {}
    observation["Inventory"][1, ItemColumn.EQUIPPED] = 1
    assert use(observation, "hat") == {}


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda seen: nmmo_lab.describe({1: seen}), "one agent's observation"),
        (lambda seen: step_towards(seen, "watr"), "Did you mean 'water'"),
        (lambda seen: step_towards(seen, 5), "should be a tile"),
        (lambda seen: attack(seen, 2, "magic"), "Did you mean 'mage'"),
        (lambda seen: attack(seen, me(seen)), "should be the id"),
        (lambda seen: use(seen, "rations"), "Did you mean 'ration'"),
    ],
)
def test_bad_arguments_are_refused(call, words):
    with pytest.raises(nmmo_lab.UserError, match=words):
        call(scene("@"))


def mean_lifespans(folder):
    lives = pl.read_parquet(next(Path(folder).glob("*.parquet")))
    return dict(lives.group_by("policy").agg(pl.col("lifespan").mean()).rows())


@pytest.mark.parametrize("page", ["guide/own-player.md", "guide/language-players.md"])
def test_the_guides_examples_are_short_and_use_only_documented_names(page):
    documented = first_column((ROOT / "docs" / "reference" / "python.md").read_text(), "Name")
    for example in code_blocks(page, "python"):
        assert len(example.splitlines()) < 40
        for module, names in re.findall(r"^from (nmmo_\S+) import (.*)", example, re.MULTILINE):
            assert {f"{module}.{name}" for name in names.split(", ")} <= set(documented)


def test_the_players_of_the_guide_play(succeeds):
    Path("bots.py").write_text("\n".join(code_blocks("guide/own-player.md", "python")))
    make_folder, evaluate, summarize = map(shlex.split, code_blocks("guide/own-player.md", "sh")[0].splitlines())
    Path(make_folder[1]).mkdir()
    succeeds(*evaluate[1:], "--yardstick", "bots.py:Drifter", *SMALL_GAME)
    assert "Camper" in succeeds(*summarize[1:])
    lifespans = mean_lifespans("bots")
    assert lifespans["Camper"] > lifespans["Drifter"]


def test_the_planner_of_the_guide_asks_its_model_every_so_many_ticks(succeeds):
    planner, mine = code_blocks("guide/language-players.md", "python")
    assert (ROOT / "examples" / "planner.py").read_text().endswith(planner)
    for name in ("planner.py", "planner_models.py"):
        shutil.copy(ROOT / "examples" / name, name)
    logging = "Mine.every = 16\nMine.model = staticmethod(lambda prompt: print(repr(prompt)) or ask(prompt))\n"
    Path("mine.py").write_text(mine + logging)
    Path("planners").mkdir()

    players = ["mine.py:Mine", "planner_models.py:RandomPlan", "planner_models.py:AlwaysExplore"]
    output = succeeds(
        "evaluate", "planners", "pve", "-n", 1, *(f"--yardstick={name}" for name in players), *SMALL_GAME, "--jobs=1"
    )
    asked_on = re.findall(r"Tick (\d+)\. You are agent .*Your task: [A-Z].*Answer with one word", output)
    assert set(asked_on) == {"0", "16", "32"}
    assert asked_on.count("0") == 8

    assert mean_lifespans("planners").keys() == {"Mine", "RandomPlan", "AlwaysExplore"}


@pytest.mark.parametrize(
    ("answer", "direction"),
    [("Fish, and then explore.", Direction.WEST), ("Explore, not fish.", Direction.EAST), ("Selfish.", Direction.EAST)],
)
def test_the_planner_follows_the_first_plan_in_the_answer(answer, direction):
    planner = runpy.run_path(ROOT / "examples" / "planner.py")["Planner"]({1: SimpleNamespace(description="Fish.")})
    planner.model = lambda prompt: answer
    observation = scene("F.@..") | {"CurrentTick": 0}
    set_row(observation["Entity"][0], EntityColumn, food=100, water=100)
    assert planner.act({1: observation}) == {1: move(direction)}
