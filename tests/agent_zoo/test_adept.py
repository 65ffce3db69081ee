"""adept's goals, prerequisites, map memory, features and rewards."""

from dataclasses import replace
from itertools import pairwise

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.ndimage import binary_dilation

import nmmo_lab
from agent_zoo.adept import fields
from agent_zoo.adept.goals import AIMS, read_goals
from agent_zoo.adept.map_memory import MAP_MEMORY, SEARCH, find_way, remember
from agent_zoo.adept.prerequisites import NEEDS, find_needs
from curriculum_generation.builtin import heldout, long_tasks, training, training_broad
from curriculum_generation.definitions import make_task
from curriculum_generation.structure_encoder import MIN_READABLE_WIDTH, STRUCTURE_ENCODER, encode_structure
from nmmo_common.compute.compile_cache import cached_njit
from nmmo_common.compute.tensors import CPU
from nmmo_common.errors import UserError
from nmmo_sim.frame import Frame
from nmmo_sim.game import COL_STEP, EXP_COLUMN, ROW_STEP, Direction, EntityColumn, Item, ItemColumn, Material, Skill
from nmmo_sim.padded import frame_from_observations, observations
from nmmo_sim.tasks.definition import Task
from nmmo_sim.tensor_frame import TensorFrame
from tests.agent_zoo.frames import living, options_left, task_number
from tests.helpers import HELDOUT, ONE_UPDATE, assert_same_run, make_actor, make_policy, train

WIDTH = MIN_READABLE_WIDTH
ARROWS = make_task("HarvestItem", item="Arrow", level=3, quantity=20)


def goal_of(task, width=WIDTH):
    return read_goals(encode_structure([task], width)).view(np.recarray)[0]


def aims_of(goal):
    return {aim for aim in AIMS if goal[aim]}


@pytest.mark.parametrize("width", [WIDTH, 2048])
def test_every_built_in_tasks_item_level_and_skill_are_read_from_its_vector(width):
    tasks = [*heldout(), *training_broad()]
    for task, goal in zip(tasks, read_goals(encode_structure(tasks, width)), strict=True):
        if "item" in task.args:
            assert goal["item_kind"] == Item[task.args["item"].upper()], task.name
        skill = task.args.get("skill", task.args.get("combat_style"))
        if skill:
            assert goal["skill"] == Skill[skill.upper()], task.name
        assert goal["level"] == task.args.get("level", 0), task.name


def test_each_held_out_task_has_one_aim_and_only_the_centre_counts_as_the_centre():
    all_aims = [aims_of(goal_of(task)) for task in heldout()]
    assert [aims for aims in all_aims if len(aims) != 1] == [{"go_deep", "occupy"}]
    assert not aims_of(goal_of(make_task("OccupyTile", row=80, col=83)))
    assert not aims_of(goal_of(make_task("DefeatEntity", agent_type="player", level=1, num_agent=1)))


def test_a_goal_is_read_from_a_tasks_predicate_whatever_its_name():
    assert goal_of(Task("MyOwnName", {}, ARROWS.goal)).tolist() == goal_of(ARROWS).tolist()


@given(st.integers(0, 2**32 - 1))
def test_a_vector_of_another_encoder_or_too_narrow_a_one_gives_no_goal(seed):
    assert not read_goals(np.random.default_rng(seed).normal(size=(4, WIDTH))).view("f4").any()
    too_narrow = 1 + seed % (WIDTH - 1)
    assert not any(goal_of(ARROWS, too_narrow).tolist())


@pytest.mark.parametrize(("width", "warns"), [(WIDTH, False), (16, True)])
def test_training_says_when_no_goal_can_be_read(width, warns, caplog):
    network = make_policy("adept", task_width=width).network
    network.meet_tasks(torch.tensor(HELDOUT.vectors(STRUCTURE_ENCODER, width)).float())
    assert ("can read no goal" in caplog.text) == warns


def test_its_training_tasks_hold_none_of_the_44_unseen_ones():
    seen = {task.name for task in training()}
    unseen = [task for task in heldout() if task.name not in seen]
    assert len(unseen) == 44
    assert not [task.name for task in training_broad() for other in unseen if task.goal == other.goal]


def test_long_tasks_are_94_percent_of_its_training_by_weight():
    total_weight = sum(task.weight for task in training_broad())
    assert sum(task.weight for task in long_tasks()) == pytest.approx(0.94 * total_weight)


def _see_all_and_find_way(memory, search, tiles, row, col):
    for top in range(0, 150, 15):
        for left in range(0, 150, 15):
            remember(memory[0], tiles[top : top + 15, left : left + 15].copy().ravel(), top + 7, left + 7)
    return find_way(memory[0], search[0], row, col, 64)


see_all_and_find_way = cached_njit(_see_all_and_find_way, remember.__module__)


def expected_way(free, row, col):
    """Return the margin of the innermost square that can be reached, the steps to it, and the first moves' bits."""
    start = np.zeros_like(free)
    start[row, col] = True
    reachable = binary_dilation(start, iterations=0, mask=free)
    from_middle = np.maximum(*abs(np.indices(free.shape) - 80))
    margin = from_middle[reachable].min()

    reached = free & (from_middle <= margin)
    steps = 0
    moves = 1 << Direction.STAY
    while not reached[row, col]:
        moves = sum(1 << move for move in range(4) if reached[row + ROW_STEP[move], col + COL_STEP[move]])
        reached = binary_dilation(reached, mask=free)
        steps += 1
    return margin, steps, moves


@given(st.integers(0, 2**32 - 1), st.floats(0, 0.45))
def test_the_way_is_a_shortest_one_to_the_innermost_square_that_can_be_reached(seed, fraction_blocked):
    rng = np.random.default_rng(seed)
    free = np.zeros((160, 160), bool)
    free[16:145, 16:145] = rng.random((129, 129)) >= fraction_blocked
    row, col = rng.integers(16, 145, 2)
    free[row, col] = True
    tiles = np.where(free, Material.GRASS, Material.STONE).astype("u1")
    memory = np.zeros(1, MAP_MEMORY)

    margin, steps, moves = expected_way(free, row, col)
    assert see_all_and_find_way(memory, np.zeros(1, SEARCH), tiles, row, col) == (steps, moves)
    assert memory["margin"] == margin


def items(*rows):
    """Return a table of items, each given as (type, level, whether it is equipped)."""
    table = np.zeros((len(rows), len(ItemColumn)), np.int16)
    table[:, [ItemColumn.TYPE_ID, ItemColumn.LEVEL, ItemColumn.EQUIPPED]] = np.reshape(rows, (-1, 3))
    return table


def needs_of(task, inventory, **experience):
    own = np.zeros(len(EntityColumn), np.int16)
    needs = np.zeros(1, NEEDS).view(np.recarray)[0]
    for skill, amount in experience.items():
        own[EXP_COLUMN[Skill[skill.upper()]]] = amount
    find_needs(goal_of(task), own, inventory, needs)
    return needs


def test_arrows_of_level_3_take_an_axe_of_level_2_and_the_skill_to_hold_it():
    needs = needs_of(ARROWS, items((Item.AXE, 1, 1)), carving=45)
    assert (needs.gathers, needs.tool, needs.tool_held, needs.prey_level) == (Skill.CARVING, Item.AXE, 0, 2)
    assert needs.tool_trained == 0.5
    needs = needs_of(ARROWS, items((Item.AXE, 2, 1)), carving=90)
    assert (needs.tool_trained, needs.tool_in_hand, needs.prey_level) == (1, 1, 0)


def test_full_arms_are_gathered_a_piece_at_a_time():
    task = make_task("FullyArmed", combat_style="Mage", level=1, num_agent=1)
    assert needs_of(task, items()).gathers == Skill.PROSPECTING  # Ore drops wands.
    assert needs_of(task, items((Item.WAND, 1, 0))).gathers == Skill.ALCHEMY
    needs = needs_of(task, items((Item.WAND, 1, 1), (Item.RUNES, 2, 0), (Item.HAT, 1, 0)))
    assert (needs.lacks, needs.gathers, needs.prey_level) == (Item.TOP, 0, 1)
    assert (needs.held, needs.worn) == pytest.approx((0.6, 0.2))


def pursuit_only(task_vectors):
    """Return adept's reward wrapper with no shaping but that for pursuing the goal."""
    wrapper = make_policy("adept", general_weight=0, alive_weight=0, pursuit_weight=1).wrapper
    wrapper.set_tasks(task_vectors)
    return wrapper


def all_carrying(inventory, tasks):
    """Return a frame with an agent for each of these task numbers, all with the same inventory."""
    frame = replace(Frame.zeros(len(tasks)), items=items(*inventory))
    frame.agents["task"] = tasks
    frame.agents["inventory_count"] = len(inventory)
    return frame


ANY_INVENTORY = st.lists(st.tuples(st.sampled_from(Item), st.integers(1, 3), st.booleans()), max_size=12)


@given(st.lists(ANY_INVENTORY, min_size=2))
def test_changes_of_inventory_that_lead_back_to_the_start_earn_nothing(inventories):
    wrapper = pursuit_only(HELDOUT.vectors(STRUCTURE_ENCODER, WIDTH))
    frames = [all_carrying(inventory, np.arange(len(HELDOUT.tasks))) for inventory in inventories]
    total = sum(wrapper.bonus(before, after) for before, after in pairwise([*frames, frames[0]]))
    np.testing.assert_allclose(total, 0, atol=1e-5)


def test_taking_up_the_right_tool_pays_until_the_task_is_done():
    runes = make_task("HarvestItem", item="Runes", level=3, quantity=20)
    wrapper = pursuit_only(encode_structure([ARROWS, runes], WIDTH))
    before = all_carrying([(Item.AXE, 2, False)], tasks=[0, 1, 0])
    after = all_carrying([(Item.AXE, 2, True)], tasks=[0, 1, 0])
    before.agents["max_progress"] = after.agents["max_progress"] = [0, 0, 1]
    np.testing.assert_allclose(wrapper.bonus(before, after), [0.3, 0, 0], atol=1e-6)


def fresh_actor():
    return make_actor(make_policy("adept", task_width=WIDTH))


def test_its_choices_follow_from_nmmos_observation_alone():
    frame = living()
    from_nmmo = frame_from_observations(observations(frame, HELDOUT.vectors(STRUCTURE_ENCODER, 8)))
    for name in ("task", "world", "map_size", "systems", "game"):
        from_nmmo.agents[name] = frame.agents[name]

    ours, _ = fresh_actor().forward_step(frame, advance=False)
    theirs, _ = fresh_actor().forward_step(from_nmmo, advance=False)
    torch.testing.assert_close(ours.choices, theirs.choices, atol=0, rtol=0)
    # The critic alone is told the task's progress, which nmmo does not show.
    assert frame.agents["max_progress"].any()
    assert not torch.equal(ours.value, theirs.value)


@pytest.mark.parametrize(
    ("reads_goal", "task_gain", "matters"), [(False, 0, False), (True, 0, True), (False, 0.2, True)]
)
def test_the_task_acts_through_the_goal_and_the_gain_alone(reads_goal, task_gain, matters):
    policy = make_policy("adept", task_width=WIDTH)
    policy.network.shape.options.update(reads_goal=reads_goal, task_gain=task_gain)
    policy.network.fit_task_projection(torch.from_numpy(HELDOUT.vectors(STRUCTURE_ENCODER, WIDTH)))
    frame = living().select(np.arange(8))
    values = make_actor(policy).values(frame)
    frame.agents["task"] = (frame.agents["task"] + 20) % len(HELDOUT.tasks)
    assert np.array_equal(values, make_actor(policy).values(frame)) != matters


def test_its_inputs_are_well_scaled_and_show_what_serves_the_task():
    frame = living()
    frame.agents["state"][:, EntityColumn.TIME_ALIVE] = 400  # By then every explorer has set out.
    batch, _ = fresh_actor().observer.observe(TensorFrame.of(frame, CPU))
    assert all(abs(array).max() < 8 for array in (batch.own, batch.moves, batch.styles, batch.rows))
    moves = batch.moves.numpy().view(fields.MOVE_FACTS)[..., 0]
    assert all(moves[name].any() for name in ("source", "onto_source", "sources", "site", "prey", "way"))
    assert batch.rows[:, [fields.WANTED, fields.USE_NOW, fields.PREY]].any(0).all()


@pytest.mark.parametrize("within_masks", [False, True])
def test_it_can_be_held_to_nmmos_masks(within_masks):
    left = options_left(make_actor(make_policy("adept", within_masks=within_masks)), living())
    opens_others = (left.flags & ~living().legal().flags).any()
    assert opens_others != within_masks


def test_the_map_is_remembered_for_one_life():
    actor = fresh_actor()

    def walls_known_after_seeing(row, born=False):
        """Show an explorer the same tiles, at this row of the map."""
        frame = living().select(np.arange(1))
        frame.agents["task"] = task_number("OccupyTile")
        frame.agents["state"][:, [EntityColumn.ROW, EntityColumn.COL]] = row, 40
        frame.agents["born"] = born
        actor.values(frame)
        maps = actor.observer.state_dict()["maps"].numpy().view(MAP_MEMORY)
        return np.bitwise_count(maps["walls"]).sum()

    in_one_view = walls_known_after_seeing(40)
    assert in_one_view > 0
    assert walls_known_after_seeing(40) == in_one_view
    assert walls_known_after_seeing(60) == 2 * in_one_view
    assert walls_known_after_seeing(40, born=True) == in_one_view


def test_only_an_explorer_with_an_unfinished_task_pays_for_straying_from_its_way():
    frame = living().select(np.arange(3))
    frame.agents["task"] = [task_number("OccupyTile"), task_number("OccupyTile"), task_number("TickGE")]
    frame.agents["max_progress"] = [0, 1, 0]
    frame.agents["tiles"] = Material.GRASS
    frame.agents["state"][:, [EntityColumn.ROW, EntityColumn.COL]] = 40, 100  # North-east of the centre.
    frame.agents["state"][:, EntityColumn.TIME_ALIVE] = 400
    actor = fresh_actor()
    actor.keeps_observations = True
    actor.act(frame)

    wrapper = actor.policy.wrapper
    for move in Direction:
        bonus = wrapper.observed_bonus(actor.store, torch.arange(3), torch.full((3, 12), move.value))
        cost = 0 if move in (Direction.SOUTH, Direction.WEST) else wrapper.settings.straying_cost
        np.testing.assert_allclose(bonus, [-cost, 0, 0], atol=1e-7)


def test_an_environment_refuses_the_cost_of_straying_which_needs_the_agents_memory():
    with pytest.raises(UserError, match="straying_cost"):
        nmmo_lab.parallel_env(reward_wrapper="adept", reward_settings={"straying_cost": 1})


def test_a_run_continues_exactly_with_what_its_agents_remember(succeeds):
    flags = ("-a", "adept", "--env.task-size", WIDTH, "--env.max-episode-length", 200)
    succeeds(*train("whole", *flags))
    succeeds(*train("pieces", *flags, *ONE_UPDATE))
    succeeds("train", "-n", "pieces", "--train.max-minutes", "~")
    assert_same_run("whole", "pieces")
