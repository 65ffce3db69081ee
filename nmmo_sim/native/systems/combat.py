"""Attacks, kills and loot."""

from nmmo_common.compute.device_functions import Record, as_int64, device_function
from nmmo_sim.game import MAX_AGENTS, DeathCause, Event, ItemColumn
from nmmo_sim.games.rule_book import DAMAGE_FORMULAS
from nmmo_sim.native.state.entities import can_act, combat_level, distance, gain_experience, is_immortal, pay, top_level
from nmmo_sim.native.state.events import log, log_item
from nmmo_sim.native.state.layout import INT16_MAX, NONE, STYLES
from nmmo_sim.native.state.records import Entity, World
from nmmo_sim.native.state.rng import shuffle, uniform
from nmmo_sim.native.systems.items import (
    QUIVER,
    collect,
    destroy,
    destroy_inventory,
    equipment_total,
    make_item,
    receive,
    take_away,
)

_ORIGINAL_FORMULA = DAMAGE_FORMULAS.index("original")


@device_function
def _by_style(style: int, melee: int, ranged: int, mage: int) -> int:
    return melee if style == 0 else ranged if style == 1 else mage


@device_function
def reach(w: World, style: int) -> int:
    return _by_style(style, w.rules.COMBAT_MELEE_REACH, w.rules.COMBAT_RANGE_REACH, w.rules.COMBAT_MAGE_REACH)


@device_function
def wound(w: World, victim: Entity, damage: int, attacker_id: int, style: int) -> None:
    """`attacker_id` is 0 for the fog."""
    blow = w.blows[w.num_blows]
    w.num_blows += 1
    blow.attacker, blow.victim, blow.style, blow.damage, blow.fatal = attacker_id, victim.id, style, damage, False
    if is_immortal(w, victim.id - 1):
        return
    victim.damage = damage
    victim.health = max(victim.health - damage, 0)
    blow.fatal = victim.health == 0
    if blow.fatal and victim.id > 0:
        player = w.players[victim.id - 1]
        player.killer = attacker_id
        player.cause = (
            DeathCause.AGENT.value if attacker_id > 0 else DeathCause.NPC.value if attacker_id else DeathCause.FOG.value
        )


@device_function
def is_immune(w: World, victim: Entity) -> bool:
    """To other agents; NPCs attack regardless."""
    return victim.id > 0 and victim.time_alive < w.rules.COMBAT_SPAWN_IMMUNITY


@device_function
def _multiplier(w: World, style: int, victim: Entity) -> float:
    """Mage beats melee, melee beats range, range beats mage: against the most practised style."""
    melee, ranged, mage = victim.skills[0].exp, victim.skills[1].exp, victim.skills[2].exp
    if melee == ranged == mage:
        return 1.0
    practised = 0 if melee >= max(ranged, mage) else 1 if ranged >= mage else 2
    return w.rules.COMBAT_WEAKNESS_MULTIPLIER if (style + 1) % STYLES == practised else 1.0


@device_function
def _bare_offense(r: Record, style: int, level: int) -> int:
    if not r.PROGRESSION_SYSTEM_ENABLED:
        return _by_style(style, r.COMBAT_MELEE_DAMAGE, r.COMBAT_RANGE_DAMAGE, r.COMBAT_MAGE_DAMAGE)
    return _by_style(
        style,
        r.PROGRESSION_MELEE_BASE_DAMAGE + r.PROGRESSION_MELEE_LEVEL_DAMAGE * level,
        r.PROGRESSION_RANGE_BASE_DAMAGE + r.PROGRESSION_RANGE_LEVEL_DAMAGE * level,
        r.PROGRESSION_MAGE_BASE_DAMAGE + r.PROGRESSION_MAGE_LEVEL_DAMAGE * level,
    )


@device_function
def _gear(w: World, agent: Entity, column: int) -> int:
    return equipment_total(w, w.players[agent.id - 1], column) if w.rules.EQUIPMENT_SYSTEM_ENABLED else 0


@device_function
def _offense(w: World, attacker: Entity, style: int) -> int:
    if attacker.id < 0:
        return attacker.offense if w.rules.EQUIPMENT_SYSTEM_ENABLED else _bare_offense(w.rules, style, 0)
    gear = _gear(w, attacker, ItemColumn.MELEE_ATTACK + style)
    return _bare_offense(w.rules, style, as_int64(attacker.skills[style].level)) + gear


@device_function
def _defense(w: World, victim: Entity, style: int) -> int:
    if victim.id < 0:
        return victim.defense
    bare = w.rules.PROGRESSION_BASE_DEFENSE + w.rules.PROGRESSION_LEVEL_DEFENSE * top_level(victim)
    return bare * w.rules.PROGRESSION_SYSTEM_ENABLED + _gear(w, victim, ItemColumn.MELEE_DEFENSE + style)


@device_function
def _damage(w: World, attacker: Entity, victim: Entity, style: int) -> int:
    offense, defense = _offense(w, attacker, style), _defense(w, victim, style)
    if w.rules.COMBAT_DAMAGE_FORMULA == _ORIGINAL_FORMULA:
        damage = _multiplier(w, style, victim) * (offense * (15 / (15 + defense)))
    else:
        least = offense * w.rules.COMBAT_MINIMUM_DAMAGE_PROPORTION
        damage = max(_multiplier(w, style, victim) * offense - defense, least)
    return int(max(min(damage, 1.0 * INT16_MAX), 0.0))


@device_function
def _score_hit(w: World, agent: Entity, victim: Entity, style: int, damage: int) -> None:
    player = w.players[agent.id - 1]
    ammunition = w.items[player.equipment[QUIVER]]
    if ammunition.attack[style] > 0 and w.rules.EQUIPMENT_SYSTEM_ENABLED:
        ammunition.quantity -= 1
        if ammunition.quantity == 0:
            destroy(w, ammunition)
        log_item(w, agent, Event.FIRE_AMMO, ammunition)
    event = log(w, agent, Event.SCORE_HIT)
    event.type, event.number, event.target = style + 1, damage, victim.id
    player.damage_inflicted += damage
    gain_experience(w, agent, style + 1, w.rules.PROGRESSION_COMBAT_XP_SCALE)


@device_function
def _loot_agent(w: World, killer: Entity, victim: Entity) -> None:
    player = w.players[victim.id - 1]
    if killer.id < 0:
        destroy_inventory(w, player)
        return
    shuffle(w.rng, player.carried, player.num_carried)
    while player.num_carried:
        item = w.items[player.carried[0]]
        take_away(w, item)
        if receive(w, killer, item):
            log_item(w, killer, Event.LOOT_ITEM, item)


@device_function
def _drop(w: World, npc: Entity, which: int) -> int:
    """The row of a new item, or 0."""
    if not npc.drops[which]:
        return 0
    uniform(w.rng)  # nmmo rolls for it, though it is certain
    return as_int64(make_item(w, npc.drops[which], combat_level(npc)).id)


@device_function
def _loot_npc(w: World, killer: Entity, npc: Entity) -> None:
    armor, tool = _drop(w, npc, 0), _drop(w, npc, 1)  # both take a row before either gives one back
    for row in (armor, tool):
        if row:
            collect(w, killer, w.items[row], Event.LOOT_ITEM)


@device_function
def _kill(w: World, killer: Entity, victim: Entity) -> None:
    event = log(w, killer, Event.PLAYER_KILL)
    event.level, event.target = combat_level(victim), victim.id
    if victim.gold > 0:
        event = log(w, killer, Event.LOOT_GOLD)
        event.gold, event.target = victim.gold, victim.id
        pay(victim, killer, victim.gold)
    if victim.id > 0:
        _loot_agent(w, killer, victim)
    else:
        _loot_npc(w, killer, victim)


@device_function
def attack(w: World, attacker: Entity) -> None:
    if attacker.victim == NONE or not can_act(attacker):
        return
    victim, style = w.entities[attacker.victim], as_int64(attacker.style)
    if victim.id == attacker.id or victim.health == 0 or distance(attacker, victim) > reach(w, style):
        return
    if attacker.id > 0 and is_immune(w, victim):
        return
    damage = _damage(w, attacker, victim, style)
    if attacker.id > 0:
        _score_hit(w, attacker, victim, style, damage)
    victim.attacker_id, victim.attacking_npc = attacker.id, MAX_AGENTS + attacker.table_row
    attacker.latest_combat_tick = victim.latest_combat_tick = w.tick + 1
    wound(w, victim, damage, attacker.id, style)
    if victim.health == 0:
        _kill(w, attacker, victim)
