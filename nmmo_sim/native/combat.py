"""Attacks, kills and loot."""

from nmmo_common.rules import rule
from nmmo_sim.game import Event, ItemColumn
from nmmo_sim.native.entities import combat_level, distance, gain_experience, pay, top_level
from nmmo_sim.native.events import log, log_item
from nmmo_sim.native.items import (
    QUIVER,
    collect,
    destroy,
    destroy_inventory,
    equipment_total,
    make_item,
    receive,
    take_away,
)
from nmmo_sim.native.layout import NONE, STYLES
from nmmo_sim.native.records import Entity, World
from nmmo_sim.native.rng import shuffle, uniform

REACH = 3
_BASE_OFFENSE = 10
_PER_LEVEL = 5  # offense and defense alike
_WEAKNESS = 1.5
_LEAST_SHARE = 0.25  # of the offense, whatever the defense
_EXPERIENCE = 6


@rule
def wound(w: World, victim: Entity, damage: int, attacker_id: int, style: int) -> None:
    victim.damage = damage
    victim.health = max(victim.health - damage, 0)
    blow = w.blows[w.num_blows]
    blow.attacker, blow.victim, blow.style, blow.damage = attacker_id, victim.id, style, damage
    blow.fatal = victim.health == 0
    w.num_blows += 1


@rule
def is_immune(w: World, victim: Entity) -> bool:
    """To other agents; NPCs attack regardless."""
    return victim.id > 0 and victim.time_alive < w.settings.spawn_immunity


@rule
def _multiplier(style: int, victim: Entity) -> float:
    """Mage beats melee, melee beats range, range beats mage: against the most practised style."""
    melee, ranged, mage = victim.skills[0].exp, victim.skills[1].exp, victim.skills[2].exp
    if melee == ranged == mage:
        return 1.0
    practised = 0 if melee >= max(ranged, mage) else 1 if ranged >= mage else 2
    return _WEAKNESS if (style + 1) % STYLES == practised else 1.0


@rule
def _offense(w: World, attacker: Entity, style: int) -> int:
    if attacker.id < 0:
        return attacker.offense
    gear = equipment_total(w, w.players[attacker.id - 1], ItemColumn.MELEE_ATTACK + style)
    return _BASE_OFFENSE + _PER_LEVEL * attacker.skills[style].level + gear


@rule
def _defense(w: World, victim: Entity, style: int) -> int:
    if victim.id < 0:
        return victim.defense
    gear = equipment_total(w, w.players[victim.id - 1], ItemColumn.MELEE_DEFENSE + style)
    return _PER_LEVEL * top_level(victim) + gear


@rule
def _score_hit(w: World, agent: Entity, victim: Entity, style: int, damage: int) -> None:
    player = w.players[agent.id - 1]
    ammunition = w.items[player.equipment[QUIVER]]
    if ammunition.attack[style] > 0:
        ammunition.quantity -= 1
        if ammunition.quantity == 0:
            destroy(w, ammunition)
        log_item(w, agent, Event.FIRE_AMMO, ammunition)
    event = log(w, agent, Event.SCORE_HIT)
    event.type, event.number, event.target = style + 1, damage, victim.id
    player.damage_inflicted += damage
    gain_experience(w, agent, style + 1, _EXPERIENCE)


@rule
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


@rule
def _loot_npc(w: World, killer: Entity, npc: Entity) -> None:
    uniform(w.rng)  # nmmo rolls for both drops, though they are certain
    uniform(w.rng)
    armor = make_item(w, npc.drops[0], combat_level(npc))
    tool = make_item(w, npc.drops[1], combat_level(npc))
    collect(w, killer, armor, Event.LOOT_ITEM)
    collect(w, killer, tool, Event.LOOT_ITEM)


@rule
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


@rule
def attack(w: World, attacker: Entity) -> None:
    if attacker.victim == NONE or attacker.health == 0:
        return
    victim, style = w.entities[attacker.victim], attacker.style
    if victim.id == attacker.id or victim.health == 0 or distance(attacker, victim) > REACH:
        return
    if attacker.id > 0 and is_immune(w, victim):
        return
    offense, defense = _offense(w, attacker, style), _defense(w, victim, style)
    damage = int(max(_multiplier(style, victim) * offense - defense, offense * _LEAST_SHARE))
    if attacker.id > 0:
        _score_hit(w, attacker, victim, style, damage)
    victim.attacker_id = attacker.id
    attacker.latest_combat_tick = victim.latest_combat_tick = w.tick + 1
    wound(w, victim, damage, attacker.id, style)
    if victim.health == 0:
        _kill(w, attacker, victim)
