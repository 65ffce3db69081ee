"""Task progress and rewards, from the table of terms and running counts."""

from nmmo_common.rules import Record, across_lanes, lane, rule
from nmmo_sim.game import INVENTORY_SIZE, VIEW_TILES, Event, Item
from nmmo_sim.native.items import HAND, QUIVER
from nmmo_sim.native.layout import EQUIPMENT_SLOTS
from nmmo_sim.native.records import Entity, Player, World
from nmmo_sim.native.task_table import Op, Target, TaskTable


@rule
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


@rule
def _neighbour(w: World, agent: Entity, target: int) -> int:
    return (agent.id - 1 + target) % w.settings.num_agents


@rule
def _sees_target(w: World, agent: Entity, player: Player, target: int) -> bool:
    for i in range(player.num_seen):
        slot = player.seen[i]
        if target == Target.OTHERS:
            if slot < w.settings.num_agents and slot != agent.id - 1:
                return True
        elif slot == _neighbour(w, agent, target):
            return True
    return False


@rule
def _sees_tile(player: Player, material: int) -> bool:
    found = False
    for i in range(VIEW_TILES):
        found |= player.tiles[i] == material
    return found


@rule
def _read_targets(w: World, agent: Entity, term: Record) -> float:
    if term.kind == Target.OTHERS:
        alive, total = w.num_living - (agent.health > 0), max(w.settings.num_agents - 1, 1)
    else:
        alive, total = int(w.entities[_neighbour(w, agent, term.kind)].health > 0), 1
    if term.op == Op.ALL_ALIVE:
        return alive == total
    if term.op == Op.SHARE_ALIVE:
        return alive / total
    if term.op == Op.SHARE_DEAD:
        return (total - alive) / total
    if term.op == Op.REST_OF_SHARE_ALIVE:
        return 1.0 - alive / total
    return w.tick / w.settings.horizon if alive else 0.0


@rule
def _count_items(w: World, player: Player, term: Record) -> int:
    count = 0
    for i in range(player.num_carried):
        item = w.items[player.carried[i]]
        if item.type_id == term.kind and item.level >= term.level:
            count += item.quantity if term.op == Op.OWNED else item.equipped
    return count


@rule
def _is_armed(w: World, player: Player, term: Record) -> bool:
    for slot in range(EQUIPMENT_SLOTS):
        if not player.equipment[slot] or w.items[player.equipment[slot]].level < term.level:
            return False
    style = term.kind - 1
    weapon, ammunition = w.items[player.equipment[HAND]], w.items[player.equipment[QUIVER]]
    return weapon.type_id == Item.SPEAR + style and ammunition.type_id == Item.WHETSTONE + style


@rule
def _read_living_agent(w: World, agent: Entity, player: Player, term: Record) -> float:
    if term.op == Op.ON_TILE:
        return agent.row == term.row and agent.col == term.col
    if term.op == Op.NEARNESS:
        gap = max(abs(agent.row - term.row), abs(agent.col - term.col))
        return term.amount * (1.0 - gap / (w.settings.map_size // 2))
    if term.op == Op.TRAVELED:
        count = max(abs(agent.row - player.spawn_row), abs(agent.col - player.spawn_col))
    elif term.op == Op.LEVELS_GAINED:
        count = agent.skills[term.kind - 1].level - 1
    elif term.op == Op.EXPERIENCE:
        count = agent.skills[term.kind - 1].exp
    elif term.op == Op.GOLD:
        count = agent.gold
    elif term.op == Op.ARMED:
        count = _is_armed(w, player, term)
    else:
        count = _count_items(w, player, term)
    return count / term.amount


@rule
def _read_predicate(w: World, agent: Entity, player: Player, term: Record, tally: int) -> float:
    if term.op <= Op.PROFIT:
        return tally / term.amount
    if term.op == Op.TICK:
        return w.tick / term.amount
    if term.op == Op.SEES_TILE:
        return _sees_tile(player, term.kind)
    if term.op == Op.SEES_TARGET:
        return _sees_target(w, agent, player, term.kind)
    if term.op == Op.FREE_SPACE:
        return INVENTORY_SIZE - player.num_shown_items >= term.level
    if term.op <= Op.PROTECTS:
        return _read_targets(w, agent, term)
    return _read_living_agent(w, agent, player, term) if agent.health > 0 else 0.0


@rule
def _clip(value: float, low: float, high: float) -> float:
    return max(min(value, high), low)


@rule
def _evaluate(w: World, agent: Entity, player: Player, tasks: TaskTable) -> float:
    first, depth, stack = tasks.starts[player.task], 0, w.stacks[lane()]
    for i in range(tasks.starts[player.task + 1] - first):
        term = tasks.terms[first + i]
        if term.op == Op.CONSTANT:
            value = term.amount
        elif term.op < Op.SUM:
            value = _clip(_read_predicate(w, agent, player, term, player.tallies[i]), 0.0, 1.0)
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


@rule
def tally_events(w: World, tasks: TaskTable) -> None:
    for i in range(w.num_events):
        event = w.events[i]
        if event.entity > 0:
            player = w.players[event.entity - 1]
            first = tasks.starts[player.task]
            for k in range(tasks.starts[player.task + 1] - first):
                player.tallies[k] += _contribution(tasks.terms[first + k], event)


@rule
def update_tasks(w: World, tasks: TaskTable) -> None:
    """Also for those who just died. A completed task stays so and gives no more."""
    for i in across_lanes(w.num_present):
        agent, player = w.entities[w.present[i]], w.players[w.present[i]]
        progress = player.progress if player.progress >= 1 else _evaluate(w, agent, player, tasks)
        player.task_reward = progress - player.progress
        player.reward_ticks += player.task_reward != 0
        player.progress, player.max_progress = progress, max(progress, player.max_progress)
