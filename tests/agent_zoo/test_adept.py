from dataclasses import replace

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
from nmmo_sim.game import COL_STEP, EXP_COLUMN, ROW_STEP, EntityColumn, Item, ItemColumn, Material, Skill
from nmmo_sim.padded import frame_from_observations, observations
from nmmo_sim.tasks.definition import Task
from nmmo_sim.tensor_frame import TensorFrame
from tests.helpers import HELDOUT, ONE_UPDATE, assert_same_run, busy_frames, make_actor, make_policy, train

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
        if skill := task.args.get("skill", task.args.get("combat_style")):
            assert goal["skill"] == Skill[skill.upper()], task.name
        assert goal["level"] == task.args.get("level", 0), task.name


def test_each_held_out_task_has_one_aim_and_only_the_centre_counts_as_the_centre():
    assert [aims_of(goal_of(task)) for task in heldout() if len(aims_of(goal_of(task))) != 1] == [{"go_deep", "occupy"}]
    assert not aims_of(goal_of(make_task("OccupyTile", row=80, col=83)))
    assert not aims_of(goal_of(make_task("DefeatEntity", agent_type="player", level=1, num_agent=1)))
    assert goal_of(Task("MyOwnName", {}, ARROWS.goal)).tolist() == goal_of(ARROWS).tolist()


@given(st.integers(0, 2**32 - 1))
def test_a_vector_of_another_encoder_or_too_narrow_a_one_gives_no_goal(seed):
    assert not read_goals(np.random.default_rng(seed).normal(size=(4, WIDTH))).view("f4").any()
    assert not any(goal_of(ARROWS, 1 + seed % (WIDTH - 1)).tolist())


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
    assert sum(task.weight for task in long_tasks()) == pytest.approx(0.94 * sum(t.weight for t in training_broad()))


def _way(memory, search, tiles, row, col):
    for top in range(0, 150, 15):
        for left in range(0, 150, 15):
            remember(memory[0], tiles[top : top + 15, left : left + 15].copy().ravel(), top + 7, left + 7)
    return find_way(memory[0], search[0], row, col, 64)


way = cached_njit(_way, remember.__module__)


@given(st.integers(0, 2**32 - 1), st.floats(0, 0.45))
def test_the_way_is_a_shortest_one_to_the_innermost_square_that_can_be_reached(seed, blocked):
    rng, free = np.random.default_rng(seed), np.zeros((160, 160), bool)
    free[16:145, 16:145] = rng.random((129, 129)) >= blocked
    row, col = rng.integers(16, 145, 2)
    free[row, col], start = True, np.zeros_like(free)
    start[row, col] = True
    rings = np.maximum(*abs(np.indices(free.shape) - 80))
    margin = rings[binary_dilation(start, iterations=0, mask=free)].min()
    nearer, reached, steps = None, free & (rings <= margin), 0
    while not reached[row, col]:
        nearer, reached, steps = reached, binary_dilation(reached, mask=free), steps + 1
    moves = sum(int(nearer[row + ROW_STEP[move], col + COL_STEP[move]]) << move for move in range(4)) if steps else 16

    memory, tiles = np.zeros(1, MAP_MEMORY), np.where(free, Material.GRASS, Material.STONE).astype("u1")
    assert way(memory, np.zeros(1, SEARCH), tiles, row, col) == (steps, moves)
    assert memory["margin"] == margin


def items(*rows):
    table = np.zeros((len(rows), len(ItemColumn)), np.int16)
    table[:, [ItemColumn.TYPE_ID, ItemColumn.LEVEL, ItemColumn.EQUIPPED]] = np.reshape(rows, (-1, 3))
    return table


def needs_of(task, inventory, **experience):
    own, needs = np.zeros(len(EntityColumn), np.int16), np.zeros(1, NEEDS).view(np.recarray)[0]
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
    assert needs_of(task, items()).gathers == Skill.PROSPECTING  # ore drops wands
    assert needs_of(task, items((Item.WAND, 1, 0))).gathers == Skill.ALCHEMY
    needs = needs_of(task, items((Item.WAND, 1, 1), (Item.RUNES, 2, 0), (Item.HAT, 1, 0)))
    assert (needs.lacks, needs.gathers, needs.prey_level) == (Item.TOP, 0, 1)
    assert (needs.held, needs.worn) == pytest.approx((0.6, 0.2))


@given(st.lists(st.lists(st.tuples(st.sampled_from(Item), st.integers(1, 3), st.booleans()), max_size=12), min_size=2))
def test_changes_of_inventory_that_lead_back_to_the_start_earn_nothing(inventories):
    wrapper = make_policy("adept", general_weight=0, alive_weight=0, pursuit_weight=1).wrapper
    wrapper.set_tasks(HELDOUT.vectors(STRUCTURE_ENCODER, WIDTH))
    frames = []
    for inventory in inventories:
        frames.append(frame := replace(Frame.zeros(len(HELDOUT.tasks)), items=items(*inventory)))
        frame.agents["task"], frame.agents["inventory_count"] = np.arange(len(frame)), len(inventory)
    total = sum(wrapper.bonus(before, after) for before, after in zip(frames, [*frames[1:], frames[0]], strict=True))
    np.testing.assert_allclose(total, 0, atol=1e-5)


def test_taking_up_the_right_tool_pays_until_the_task_is_done():
    wrapper = make_policy("adept", general_weight=0, alive_weight=0, pursuit_weight=1).wrapper
    wrapper.set_tasks(encode_structure([ARROWS, make_task("HarvestItem", item="Runes", level=3, quantity=20)], WIDTH))
    before, after = (replace(Frame.zeros(3), items=items((Item.AXE, 2, equipped))) for equipped in (0, 1))
    for frame in (before, after):
        frame.agents["inventory_count"], frame.agents["task"], frame.agents["max_progress"] = 1, [0, 1, 0], [0, 0, 1]
    np.testing.assert_allclose(wrapper.bonus(before, after), [0.3, 0, 0], atol=1e-6)


def living(tick=0):
    return busy_frames()[tick].select(~busy_frames()[tick].agents["died"])


def fresh_actor():
    return make_actor(make_policy("adept", task_width=WIDTH))


def test_its_choices_follow_from_nmmos_observation_alone():
    frame = living()
    from_nmmo = frame_from_observations(observations(frame, HELDOUT.vectors(STRUCTURE_ENCODER, 8)))
    for name in ("task", "world", "map_size", "systems", "game"):
        from_nmmo.agents[name] = frame.agents[name]
    ours, theirs = (fresh_actor().forward_step(each, advance=False)[0] for each in (frame, from_nmmo))
    torch.testing.assert_close(ours.choices, theirs.choices, atol=0, rtol=0)
    assert frame.agents["max_progress"].any()
    assert not torch.equal(ours.value, theirs.value)  # the critic is told the task's progress


@pytest.mark.parametrize(
    ("reads_goal", "task_gain", "matters"), [(False, 0, False), (True, 0, True), (False, 0.2, True)]
)
def test_the_task_acts_through_the_goal_and_the_gain_alone(reads_goal, task_gain, matters):
    policy, frame = make_policy("adept", task_width=WIDTH), busy_frames()[0].select(np.arange(8))
    policy.network.shape.options.update(reads_goal=reads_goal, task_gain=task_gain)
    policy.network.fit_task_projection(torch.from_numpy(HELDOUT.vectors(STRUCTURE_ENCODER, WIDTH)))
    values = make_actor(policy).values(frame)
    frame.agents["task"] = (frame.agents["task"] + 20) % len(HELDOUT.tasks)
    assert np.array_equal(values, make_actor(policy).values(frame)) != matters


def test_its_inputs_are_well_scaled_and_show_what_serves_the_task():
    (frame := living()).agents["state"][:, EntityColumn.TIME_ALIVE] = 400  # by when explorers set out
    batch, _ = fresh_actor().observer.observe(TensorFrame.of(frame, CPU))
    assert all(abs(array).max() < 8 for array in (batch.own, batch.moves, batch.styles, batch.rows))
    moves = batch.moves.numpy().view(fields.MOVE_FACTS)[..., 0]
    assert all(moves[name].any() for name in ("source", "onto_source", "sources", "site", "prey", "way"))
    assert batch.rows[:, [fields.WANTED, fields.USE_NOW, fields.PREY]].any(0).all()


@pytest.mark.parametrize("within_masks", [False, True])
def test_it_can_be_held_to_nmmos_masks(within_masks):
    allowed = make_actor(make_policy("adept", within_masks=within_masks)).act(living()).frame.numpy().legal()
    assert (allowed.flags & ~living().legal().flags).any() != within_masks


def test_the_map_is_remembered_for_one_life():
    actor, explorer = fresh_actor(), living().select(np.arange(1))
    explorer.agents["task"] = [task.label for task in HELDOUT.tasks].index("OccupyTile")

    def walls_known(rows=0, born=False):
        frame = explorer.select(np.arange(1))
        frame.agents["state"][:, [EntityColumn.ROW, EntityColumn.COL]], frame.agents["born"] = (40 + rows, 40), born
        actor.values(frame)
        return np.bitwise_count(actor.observer.state_dict()["maps"].numpy().view(MAP_MEMORY)["walls"]).sum()

    once = walls_known()
    assert once > 0
    assert [walls_known(), walls_known(20), walls_known(born=True)] == [once, 2 * once, once]


def test_only_an_explorer_pays_for_straying_from_its_way():
    actor, frame = fresh_actor(), living().select(np.arange(3))
    labels = [task.label for task in HELDOUT.tasks]
    frame.agents["task"] = [labels.index(label) for label in ("OccupyTile", "OccupyTile", "TickGE")]
    frame.agents["max_progress"], frame.agents["tiles"] = [0, 1, 0], Material.GRASS
    frame.agents["state"][:, [EntityColumn.ROW, EntityColumn.COL]] = 40, 100
    frame.agents["state"][:, EntityColumn.TIME_ALIVE] = 400
    actor.keeps_observations = True
    actor.act(frame)
    paid = [actor.policy.wrapper.observed_bonus(actor.store, torch.arange(3), torch.full((3, 12), m)) for m in range(5)]
    expected = np.outer([-1, 0, -1, 0, -1], [actor.policy.wrapper.settings.straying_cost, 0, 0])  # south and west
    np.testing.assert_allclose(torch.stack(paid), expected, atol=1e-7)
    with pytest.raises(UserError, match="straying_cost"):
        nmmo_lab.parallel_env(reward_wrapper="adept", reward_settings={"straying_cost": 1})


def test_a_run_continues_exactly_with_what_its_agents_remember(succeeds):
    flags = ("-a", "adept", "--env.task-size", WIDTH, "--env.max-episode-length", 200)
    succeeds(*train("whole", *flags))
    succeeds(*train("pieces", *flags, *ONE_UPDATE))
    succeeds("train", "-n", "pieces", "--train.max-minutes", "~")
    assert_same_run("whole", "pieces")
