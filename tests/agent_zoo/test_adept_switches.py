"""What `policy.hunts_foes` and `policy.march_tick` show adept, what its rewards pay for that, and how they are kept."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.ndimage import binary_dilation

from agent_zoo.adept import fields
from agent_zoo.adept.goals import AIMS
from agent_zoo.adept.hunting import MEETING_TICK
from agent_zoo.adept.map_memory import MAP_MEMORY, SEARCH, remember
from agent_zoo.adept.march import HEAD_START
from agent_zoo.adept.unseen_tiles import SEEN_TILES, find_unseen, mark_seen
from agent_zoo.core.policies.policy_file import load_policy, save_policy
from curriculum_generation.structure_encoder import MIN_READABLE_WIDTH, STRUCTURE_ENCODER
from nmmo_common.compute.compile_cache import cached_njit
from nmmo_sim.frame import EVENT_DTYPE
from nmmo_sim.game import COL_STEP, ROW_STEP, Direction, EntityColumn, Event, Item, ItemColumn, Material
from nmmo_sim.games.definition import NMMO_GAMES
from tests.agent_zoo.adept_views import actor_with, agents_on_grass, policy_with, recording_actor, shown
from tests.agent_zoo.frames import task_number
from tests.helpers import HELDOUT, ONE_UPDATE, SAMPLES, assert_same_run, make_policy, train

MARCH_TICK = 400
NO_OTHER_SHAPING = {"general_weight": 0, "alive_weight": 0, "pursuit_weight": 0}
INWARDS = {Direction.SOUTH, Direction.WEST}  # From where `agents_on_grass` puts them.


def _look_and_find_unseen(memory, seen, search, tiles, viewpoints):
    for row, col in viewpoints:
        remember(memory[0], tiles[row - 7 : row + 8, col - 7 : col + 8].copy().ravel(), row, col)
        mark_seen(seen[0], row, col)
    return find_unseen(memory[0], seen[0], search[0], viewpoints[-1, 0], viewpoints[-1, 1], 64)


look_and_find_unseen = cached_njit(_look_and_find_unseen, find_unseen.__module__)


def moves_to_unseen(free, viewpoints):
    """Return the bits of the first moves from the last viewpoint to the nearest tile that none of them shows."""
    seen = np.zeros_like(free)
    for row, col in viewpoints:
        seen[row - 7 : row + 8, col - 7 : col + 8] = True
    from_middle = np.maximum(*abs(np.indices(free.shape) - 80))
    may_be_free = (free | ~seen) & (abs(np.indices(free.shape)[0] - 80) <= 64)
    reached = ~seen & (from_middle > 21) & (from_middle <= 64)
    while True:
        further = binary_dilation(reached, mask=may_be_free)
        if further[row, col]:
            return sum(1 << move for move in range(4) if reached[row + ROW_STEP[move], col + COL_STEP[move]])
        if np.array_equal(further, reached):
            return 0
        reached = further


@given(st.integers(0, 2**32 - 1), st.floats(0, 0.3))
def test_a_hunter_is_shown_a_shortest_way_to_an_unseen_tile_outside_the_middle(seed, fraction_blocked):
    rng = np.random.default_rng(seed)
    free = np.zeros((160, 160), bool)
    free[16:145, 16:145] = rng.random((129, 129)) >= fraction_blocked
    viewpoints = (rng.integers(16, 145, 2) + rng.integers(-12, 13, (6, 2))).clip(16, 144)
    free[tuple(viewpoints[-1])] = True
    tiles = np.where(free, Material.GRASS, Material.STONE).astype("u1")

    blank = [np.zeros(1, dtype) for dtype in (MAP_MEMORY, SEEN_TILES, SEARCH)]
    assert look_and_find_unseen(*blank, tiles, viewpoints) == moves_to_unseen(free, viewpoints)


def test_a_hunter_that_has_seen_everything_begins_another_round():
    grass = np.full((160, 160), Material.GRASS, "u1")
    everywhere = [(row, col) for row in range(16, 145, 8) for col in range(16, 145, 8)]
    memory, seen, search = (np.zeros(1, dtype) for dtype in (MAP_MEMORY, SEEN_TILES, SEARCH))
    assert look_and_find_unseen(memory, seen, search, grass, np.array([*everywhere, (40, 40)])) == 0b1111
    assert np.bitwise_count(seen["bits"]).sum() == 15 * 15


def moves_with(feature, step):
    return {move for move in Direction if step["move_facts"][feature][move]}


def bonuses(actor, count, move):
    """Return what the last agents that the actor saw would be paid for a move."""
    steps = torch.arange(len(actor.store) - count, len(actor.store))
    return actor.policy.wrapper.observed_bonus(actor.store, steps, torch.full((count, 12), move.value)).tolist()


@pytest.mark.parametrize("game", ["TeamBattle", "ProtectTheKing"])
def test_a_hunter_is_paid_to_search_and_then_charged_for_keeping_from_the_centre(game):
    actor = actor_with({"hunts_foes": True}, search_weight=0.5, delay_cost=2)
    meeting_tick = MEETING_TICK[NMMO_GAMES.index(game)]
    frame = agents_on_grass(1, meeting_tick - 1, game)
    frame.agents["state"][:, EntityColumn.ROW] += 1
    shown(actor, frame)
    frame.agents["state"][:, EntityColumn.ROW] -= 1
    [searching] = shown(actor, frame)
    assert moves_with("deeper", searching) == {Direction.NORTH, Direction.EAST, Direction.WEST}
    assert not searching["facts"]["has_way"]
    assert [bonuses(actor, 1, move) for move in (Direction.NORTH, Direction.SOUTH)] == [[0.5], [0]]

    [meeting] = shown(actor, agents_on_grass(1, meeting_tick, game))
    assert (moves_with("way", meeting), moves_with("deeper", meeting)) == (INWARDS, set())
    assert [bonuses(actor, 1, move) for move in (Direction.NORTH, Direction.SOUTH)] == [[-2], [0]]


def test_a_hunters_prey_is_a_foe_and_never_a_teammate():
    others = np.zeros((2, len(EntityColumn)), np.int16)
    others[:, [EntityColumn.ID, EntityColumn.ROW, EntityColumn.COL]] = [(2, 35, 100), (9, 46, 100)]
    frame = replace(agents_on_grass(1, 10, "TeamBattle"), entities=others, seen=np.arange(2, dtype=np.int32))
    frame.agents["team_size"] = 8
    frame.agents["seen_count"] = 2
    [step] = shown(actor_with({"hunts_foes": True}), frame)
    assert moves_with("prey", step) == {Direction.SOUTH}


@pytest.mark.parametrize(("game", "safe_side"), [("TeamBattle", 9), ("Sandwich", 0), ("AgentTraining", 0)])
def test_hunting_changes_nothing_outside_a_battle_without_fog(game, safe_side):
    frame = agents_on_grass(1, 10, game)
    frame.agents["safe_side"] = safe_side
    assert shown(actor_with({"hunts_foes": True}), frame).tobytes() == shown(actor_with({}), frame).tobytes()


@pytest.mark.parametrize(("game", "levels"), [("KingoftheHill", [10, 20, 21]), ("RacetoCenter", [32, 40, 48])])
def test_delay_costs_on_a_hill_or_in_a_race_only_if_that_is_short(game, levels):
    actor = actor_with({}, delay_cost=2)
    frame = agents_on_grass(3, 10, game)
    frame.agents["level"] = levels
    shown(actor, frame)
    assert bonuses(actor, 3, Direction.STAY) == [-2, -2, 0]


def test_delay_costs_in_sandwich_from_tick_512():
    actor = actor_with({}, delay_cost=2)
    frame = agents_on_grass(2, np.array([511, 512]), "Sandwich")
    frame.agents["safe_side"] = 11
    shown(actor, frame)
    assert bonuses(actor, 2, Direction.STAY) == [0, -2]


def with_an_event_each(frame, target, event=Event.PLAYER_KILL):
    events = np.zeros(len(frame), EVENT_DTYPE)
    events["entity"] = frame.agents["id"]
    events["event"] = event
    events["target"] = target
    return replace(frame, events=events)


@pytest.mark.parametrize(
    ("weight", "event", "game", "safe_side", "expected"),
    [
        ("late_defeat_weight", Event.PLAYER_KILL, "TeamBattle", 0, [0, 1, 4]),
        ("late_hit_weight", Event.SCORE_HIT, "TeamBattle", 9, [0, 1, 4]),
        ("late_hit_weight", Event.SCORE_HIT, "TeamBattle", 0, [0, 0, 0]),
        ("stalemate_cost", Event.SCORE_HIT, "Sandwich", 9, [0, -1, -4]),
        ("stalemate_cost", Event.SCORE_HIT, "AgentTraining", 0, [0, 0, 0]),
    ],
)
def test_the_late_weights_grow_with_the_square_of_time_in_a_contest(weight, event, game, safe_side, expected):
    wrapper = make_policy("adept", defeat_weight=0, hit_weight=0, **{weight: 4}, **NO_OTHER_SHAPING).wrapper
    frame = with_an_event_each(agents_on_grass(3, np.array([0, 512, 2048]), game), 99, event)
    frame.agents["safe_side"] = safe_side
    assert wrapper.bonus(frame, frame).tolist() == expected


def marchers(tick, hat_is_worn):
    """Return an explorer, an agent that must wear a hat, and one that must wear a top. All carry a hat."""
    hat = np.zeros((1, len(ItemColumn)), np.int16)
    hat[:, [ItemColumn.TYPE_ID, ItemColumn.LEVEL, ItemColumn.EQUIPPED]] = Item.HAT, 1, hat_is_worn
    frame = replace(agents_on_grass(3, tick), items=hat)
    frame.agents["inventory_count"] = 1
    frame.agents["task"] = [
        task_number("OccupyTile"),
        task_number("EquipItem", item="Hat", level=1),
        task_number("EquipItem", item="Top", level=1),
    ]
    return frame


def test_those_who_have_worn_their_goal_march_first_and_the_explorers_follow():
    actor = actor_with({"march_tick": MARCH_TICK})
    waiting = shown(actor, marchers(MARCH_TICK - 1, hat_is_worn=True))
    assert not waiting["facts"]["has_way"].any()

    for tick in (MARCH_TICK, MARCH_TICK + HEAD_START - 1):
        assert shown(actor, marchers(tick, hat_is_worn=False))["facts"]["has_way"].tolist() == [0, 1, 0]

    marching = shown(actor, marchers(MARCH_TICK + HEAD_START, hat_is_worn=False))
    assert marching["facts"]["has_way"].tolist() == [1, 1, 0]
    assert marching["facts"]["aims"][:, AIMS.index("go_deep")].tolist() == [1, 1, 0]
    assert marching[1].tobytes() == marching[0].tobytes()

    newborn = marchers(MARCH_TICK + HEAD_START, hat_is_worn=False)
    newborn.agents["born"] = True
    assert shown(actor, newborn)["facts"]["has_way"].tolist() == [1, 0, 0]


def test_an_escort_is_paid_for_depth_and_only_an_explorer_pays_for_straying():
    actor = actor_with({"march_tick": MARCH_TICK}, escort_weight=10, straying_cost=1)
    frame = marchers(MARCH_TICK + HEAD_START, hat_is_worn=True)
    frame.agents["max_progress"] = [0, 1, 0]
    assert shown(actor, frame)["facts"]["for_critic"][:, fields.IS_UNFINISHED].tolist() == [1, 0, 1]
    for_one_tile = 10 * ((24.5 / 64) ** 2 - (23.5 / 64) ** 2)
    assert bonuses(actor, 3, Direction.SOUTH) == pytest.approx([0, for_one_tile, 0])
    assert bonuses(actor, 3, Direction.NORTH) == pytest.approx([-1, -for_one_tile, 0])


@pytest.mark.parametrize(("level", "target", "is_paid"), [(8, -5, True), (7, -5, False), (8, 5, False)])
def test_an_escort_is_paid_for_killing_a_strong_npc(level, target, is_paid):
    wrapper = make_policy("adept", escort_kill_weight=3, **NO_OTHER_SHAPING).wrapper
    wrapper.set_tasks(HELDOUT.vectors(STRUCTURE_ENCODER, MIN_READABLE_WIDTH))
    frame = with_an_event_each(marchers(MARCH_TICK, hat_is_worn=True), target)
    frame.events["level"] = level
    frame.agents["max_progress"] = [1, 1, 0]
    assert wrapper.bonus(frame, frame).tolist() == [0, 3 * is_paid, 0]


def test_what_hunters_and_escorts_remember_is_saved():
    switches = {"hunts_foes": True, "march_tick": MARCH_TICK}
    first = actor_with(switches)
    frame = marchers(MARCH_TICK - 1, hat_is_worn=True)
    frame.agents["game"][2] = NMMO_GAMES.index("TeamBattle")
    shown(first, frame)
    restored = actor_with(switches)
    restored.observer.load_state_dict(first.observer.state_dict())

    frame.agents["tick"] += 1
    frame.agents["state"][:, EntityColumn.ROW] -= 1
    frame.items[:, ItemColumn.EQUIPPED] = 0
    expected = shown(first, frame)
    assert shown(restored, frame).tobytes() == expected.tobytes()
    forgetful = shown(actor_with(switches), frame)
    assert [step.tobytes() == other.tobytes() for step, other in zip(forgetful, expected, strict=True)] == [1, 0, 0]


@pytest.mark.slow
def test_a_run_of_hunters_continues_exactly(succeeds):
    flags = ("-a", "adept", "--game", "team_battle", "--policy.hunts-foes", "--reward-wrapper.search-weight", 1)
    succeeds(*train("whole", *flags))
    succeeds(*train("pieces", *flags, *ONE_UPDATE))
    succeeds("train", "-n", "pieces", "--train.max-minutes", "~")
    assert_same_run("whole", "pieces")


def test_only_a_policy_with_a_switch_needs_version_3_and_only_used_weights_are_stored():
    save_policy(policy_with({}), Path("plain.pt"))
    plain = torch.load("plain.pt")
    assert plain["version"] == 1
    hunters_rewards = torch.load(SAMPLES / "hunter_v3.pt")["reward_wrapper"]
    assert hunters_rewards.keys() ^ plain["reward_wrapper"].keys() == {"search_weight"}

    sample = load_policy(SAMPLES / "hunter_v3.pt")
    assert shown(recording_actor(sample), agents_on_grass(1, 10, "TeamBattle"))["facts"]["hunts"].all()
    save_policy(sample, Path("hunter.pt"))
    assert torch.load("hunter.pt")["version"] == 3


def test_a_run_from_a_parent_has_its_own_switches_and_names_the_parents(succeeds):
    save_policy(policy_with({"hunts_foes": True}), Path("parent.pt"))
    flags = ("-a", "adept", "--env.task-size", MIN_READABLE_WIDTH, "--recurrent.num-layers", 0, *ONE_UPDATE)
    output = succeeds(*train("child", *flags, "--init-from", "parent.pt", "--policy.march-tick", 5))
    assert "other input settings: hunts_foes True (here False), march_tick 0 (here 5)" in output
    assert "pass --policy.hunts-foes True --policy.march-tick 0" in output
    options = load_policy(max(Path("runs/child").glob("model_*.pt"))).network.shape.options
    assert (options.get("hunts_foes"), options["march_tick"]) == (None, 5)


@pytest.mark.parametrize(
    "flags",
    [
        "--policy.hunts-foes --policy.no-remembers-map",
        "--policy.march-tick 5 --policy.no-remembers-map",
        "--policy.march-tick 5 --policy.no-reads-goal",
    ],
)
def test_a_switch_is_refused_without_what_it_builds_on(refuses, flags):
    assert "needs" in refuses(*train("run", "-a", "adept", *flags.split()))


def test_a_switch_or_a_weight_that_would_do_nothing_is_named(succeeds):
    flags = "--policy.hunts-foes --reward-wrapper.escort-weight 1 --reward-wrapper.stalemate-cost 1"
    output = succeeds(*train("run", "-a", "adept", *flags.split(), *ONE_UPDATE))
    assert "a battle of teams" in output
    assert "a game with a goal of its own" in output
    assert "policy.march_tick and reward_wrapper.use_custom_reward" in output
