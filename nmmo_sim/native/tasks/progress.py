"""Task progress and rewards, from the table of terms and running counts.

A task's subject is a team, which may be one agent. Its leader keeps the counts, and all share the progress.
"""

from nmmo_common.compute.device_functions import Record, device_function, lane_index, lane_range
from nmmo_sim.game import Event
from nmmo_sim.native.state.layout import NONE
from nmmo_sim.native.state.records import World
from nmmo_sim.native.state.rng import weighted_choice
from nmmo_sim.native.state.teams import leader_of, members, team_of
from nmmo_sim.native.tasks.predicates import read_predicate
from nmmo_sim.native.tasks.task_table import Op, TaskTable


@device_function
def deal_tasks(w: World, tasks: TaskTable) -> None:
    for team in range(w.game.num_teams):
        task = w.game.task
        if task == NONE and w.tasks_given:
            task = w.players[leader_of(w, team)].task
        elif task == NONE:
            task = weighted_choice(w.rng, tasks.cumulative_weights[w.game.for_teams])
        for slot in members(w, team):
            w.players[slot].task = task


@device_function
def _contribution(term: Record, event: Record) -> int:
    """What an event adds to a term's running count."""
    gold_in = event.gold if event.event == Event.EARN_GOLD or event.event == Event.LOOT_GOLD else 0
    gold_out = event.gold if event.event == Event.BUY_ITEM else 0
    if term.op == Op.EVENTS:
        return event.event == term.event
    if term.op == Op.HITS:
        return event.event == Event.SCORE_HIT and event.type == term.kind
    if term.op == Op.KILLS:
        return event.event == Event.PLAYER_KILL and event.target * term.kind > 0 and event.level >= term.level
    if term.op == Op.QUANTITY:
        matches = event.event == term.event and event.type == term.kind and event.level >= term.level
        return event.number * matches
    if term.op == Op.GOLD_IN:
        return gold_in
    if term.op == Op.GOLD_OUT:
        return gold_out
    return gold_in - gold_out if term.op == Op.PROFIT else 0


@device_function
def _clip(value: float, low: float, high: float) -> float:
    return max(min(value, high), low)


@device_function
def _evaluate(w: World, team: int, tasks: TaskTable) -> float:
    player = w.players[leader_of(w, team)]
    first, depth, stack = tasks.starts[player.task], 0, w.stacks[lane_index()]
    for i in range(tasks.starts[player.task + 1] - first):
        term = tasks.terms[first + i]
        if term.op == Op.CONSTANT:
            value = term.amount
        elif term.op < Op.SUM:
            value = _clip(read_predicate(w, team, term, player.tallies[i]), 0.0, 1.0)
        elif term.op <= Op.PRODUCT:
            depth -= term.kind
            value = 0.0 if term.op == Op.SUM else 1.0
            for part in range(depth, depth + term.kind):
                value = value + stack[part] if term.op == Op.SUM else value * stack[part]
        else:
            depth -= 1
            value = stack[depth]
            value = 1.0 * (value >= term.level) if term.op == Op.THRESHOLD else _clip(value, term.level, term.amount)
        stack[depth] = value
        depth += 1
    return _clip(stack[0], 0.0, 1.0)


@device_function
def tally_events(w: World, tasks: TaskTable) -> None:
    for i in range(w.num_events):
        event = w.events[i]
        if event.entity > 0:
            player = w.players[leader_of(w, team_of(w, event.entity - 1))]
            first = tasks.starts[player.task]
            for k in range(tasks.starts[player.task + 1] - first):
                player.tallies[k] += _contribution(tasks.terms[first + k], event)


@device_function
def update_tasks(w: World, tasks: TaskTable) -> None:
    """Also for those who just died. A completed task stays so and gives no more."""
    for i in lane_range(w.num_present):
        team = team_of(w, w.present[i])
        if i and team_of(w, w.present[i - 1]) == team:
            continue
        before = w.players[leader_of(w, team)].progress
        progress = before if before >= 1 else _evaluate(w, team, tasks)
        for slot in members(w, team):
            player = w.players[slot]
            player.task_reward = progress - before
            player.reward_ticks += progress != before
            player.progress, player.max_progress = progress, max(progress, player.max_progress)
