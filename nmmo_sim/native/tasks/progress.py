"""Dealing out tasks, and working out their progress and rewards on each tick.

A task belongs to a team, which may be a single agent. Its leader keeps a running count of events for each term, so
events need to be kept for only one tick. All the members share the progress.
"""

from nmmo_common.compute.device_functions import Record, device_function, lane_index, lane_range
from nmmo_sim.game import Event
from nmmo_sim.native.state.layout import NONE
from nmmo_sim.native.state.records import World
from nmmo_sim.native.state.rng import weighted_choice
from nmmo_sim.native.state.teams import leader_of, members, team_of
from nmmo_sim.native.tasks.predicates import predicate_value
from nmmo_sim.native.tasks.task_table import Op, TaskTable


@device_function
def deal_tasks(world: World, tasks: TaskTable) -> None:
    """Give each team the game's own task, or else the one that its leader was given, or else one drawn by weight."""
    for team in range(world.game.num_teams):
        if world.game.task != NONE:
            task = world.game.task
        elif world.tasks_given:
            task = world.players[leader_of(world, team)].task
        else:
            task = weighted_choice(world.rng, tasks.cumulative_weights[world.game.for_teams])
        for slot in members(world, team):
            world.players[slot].task = task


@device_function
def _tally_change(term: Record, event: Record) -> int:
    """Return what an event adds to a term's running count."""
    if term.op == Op.EVENTS:
        return 1 if event.event == term.event else 0
    if term.op == Op.HITS:
        return 1 if event.event == Event.SCORE_HIT and event.type == term.kind else 0
    if term.op == Op.KILLS:
        is_right_victim = event.target * term.kind > 0  # `kind` is the sign of the victim's id.
        return 1 if event.event == Event.PLAYER_KILL and is_right_victim and event.level >= term.level else 0
    if term.op == Op.QUANTITY:
        matches = event.event == term.event and event.type == term.kind and event.level >= term.level
        return event.number if matches else 0

    gold_in = event.gold if event.event == Event.EARN_GOLD or event.event == Event.LOOT_GOLD else 0
    gold_out = event.gold if event.event == Event.BUY_ITEM else 0
    if term.op == Op.GOLD_IN:
        return gold_in
    if term.op == Op.GOLD_OUT:
        return gold_out
    if term.op == Op.PROFIT:
        return gold_in - gold_out
    return 0


@device_function
def tally_events(world: World, tasks: TaskTable) -> None:
    """Add each of this tick's events by an agent to the running counts of its team's task."""
    for i in range(world.num_events):
        event = world.events[i]
        if event.entity <= 0:  # It is an NPC's.
            continue
        leader = world.players[leader_of(world, team_of(world, event.entity - 1))]
        first_term = tasks.starts[leader.task]
        num_terms = tasks.starts[leader.task + 1] - first_term
        for k in range(num_terms):
            leader.tallies[k] += _tally_change(tasks.terms[first_term + k], event)


@device_function
def _clip(value: float, low: float, high: float) -> float:
    return max(min(value, high), low)


@device_function
def _evaluate_task(world: World, team: int, tasks: TaskTable) -> float:
    """Return a team's progress, from 0 to 1. The terms are in postfix order, so they are evaluated on a stack."""
    leader = world.players[leader_of(world, team)]
    first_term = tasks.starts[leader.task]
    num_terms = tasks.starts[leader.task + 1] - first_term
    stack = world.stacks[lane_index()]
    depth = 0
    for k in range(num_terms):
        term = tasks.terms[first_term + k]
        if term.op == Op.CONSTANT:
            value = term.amount
        elif term.op == Op.SUM:
            depth -= term.kind
            value = 0.0
            for part in range(depth, depth + term.kind):
                value += stack[part]
        elif term.op == Op.PRODUCT:
            depth -= term.kind
            value = 1.0
            for part in range(depth, depth + term.kind):
                value *= stack[part]
        elif term.op == Op.THRESHOLD:
            depth -= 1
            value = 1.0 if stack[depth] >= term.level else 0.0
        elif term.op == Op.CLIP:
            depth -= 1
            value = _clip(stack[depth], term.level, term.amount)
        else:
            value = _clip(predicate_value(world, team, term, leader.tallies[k]), 0.0, 1.0)
        stack[depth] = value
        depth += 1
    return _clip(stack[0], 0.0, 1.0)


@device_function
def update_tasks(world: World, tasks: TaskTable) -> None:
    """Update each team's progress, and set its members' reward to the change. The lanes divide the teams.

    As in nmmo, a task is still evaluated on the tick of death. A completed task stays so, and gives no more reward.
    """
    for i in lane_range(world.num_present):
        team = team_of(world, world.present[i])
        if i > 0 and team_of(world, world.present[i - 1]) == team:
            continue  # The first member that is present has done the work for the whole team.
        old_progress = world.players[leader_of(world, team)].progress
        progress = old_progress if old_progress >= 1 else _evaluate_task(world, team, tasks)
        for slot in members(world, team):
            player = world.players[slot]
            player.task_reward = progress - old_progress
            if progress != old_progress:
                player.reward_ticks += 1
            player.progress = progress
            player.max_progress = max(progress, player.max_progress)
