"""Attacks, kills and loot. Start with `attack`, at the end.

A style of combat is 0 for melee, 1 for range and 2 for mage. That is its `Skill` minus 1.
"""

from nmmo_common.compute.device_functions import Record, as_int64, device_function
from nmmo_sim.game import MAX_AGENTS, DeathCause, Event, ItemColumn
from nmmo_sim.games.rule_book import DAMAGE_FORMULAS
from nmmo_sim.native.state.entities import can_act, combat_level, distance, gain_experience, is_immortal, pay, top_level
from nmmo_sim.native.state.events import log_event, log_item_event
from nmmo_sim.native.state.layout import INT16_MAX, NONE, NUM_STYLES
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
    take_from_owner,
)

FOG_ID = 0  # in place of an attacker's id
ARMOR_DROP = 0  # indices of an NPC's `drops`
TOOL_DROP = 1

_MELEE, _RANGE, _MAGE = range(NUM_STYLES)
_ORIGINAL_FORMULA = DAMAGE_FORMULAS.index("original")
_HALVING_DEFENSE = 15  # In the original formula, this much defense halves the damage.


@device_function
def _by_style(style: int, melee: int, ranged: int, mage: int) -> int:
    if style == _MELEE:
        return melee
    return ranged if style == _RANGE else mage


@device_function
def reach(world: World, style: int) -> int:
    """Return how many tiles away a style can hit."""
    rules = world.rules
    return _by_style(style, rules.COMBAT_MELEE_REACH, rules.COMBAT_RANGE_REACH, rules.COMBAT_MAGE_REACH)


@device_function
def is_immune(world: World, victim: Entity) -> bool:
    """Return whether the victim is an agent that is too young for other agents to attack. NPCs attack regardless."""
    return victim.id > 0 and victim.time_alive < world.rules.COMBAT_SPAWN_IMMUNITY


@device_function
def wound(world: World, victim: Entity, damage: int, attacker_id: int, style: int) -> None:
    """Take health from a victim unless it is immortal, and record the blow for replays either way."""
    blow = world.blows[world.num_blows]
    world.num_blows += 1
    blow.attacker = attacker_id
    blow.victim = victim.id
    blow.style = style
    blow.damage = damage
    blow.fatal = False
    if is_immortal(world, victim.id - 1):
        return

    victim.damage = damage  # This column shows only the tick's last blow, and not the sum.
    victim.health = max(victim.health - damage, 0)
    blow.fatal = victim.health == 0
    if blow.fatal and victim.id > 0:
        player = world.players[victim.id - 1]
        player.killer = attacker_id
        if attacker_id == FOG_ID:
            player.cause = DeathCause.FOG.value
        elif attacker_id > 0:
            player.cause = DeathCause.AGENT.value
        else:
            player.cause = DeathCause.NPC.value


@device_function
def _weakness_multiplier(world: World, style: int, victim: Entity) -> float:
    """Return what the offense is multiplied by, which is more than 1 if the style beats the victim's main one.

    Melee beats range, range beats mage, and mage beats melee. The main style is the one with the most experience.
    """
    melee = victim.skills[_MELEE].exp
    ranged = victim.skills[_RANGE].exp
    mage = victim.skills[_MAGE].exp
    if melee == ranged == mage:
        return 1.0
    if melee >= max(ranged, mage):
        main_style = _MELEE
    elif ranged >= mage:
        main_style = _RANGE
    else:
        main_style = _MAGE
    beaten_style = (style + 1) % NUM_STYLES
    return world.rules.COMBAT_WEAKNESS_MULTIPLIER if main_style == beaten_style else 1.0


@device_function
def _skill_offense(rules: Record, style: int, level: int) -> int:
    """Return the offense of a style at a level, without any equipment."""
    if not rules.PROGRESSION_SYSTEM_ENABLED:
        return _by_style(style, rules.COMBAT_MELEE_DAMAGE, rules.COMBAT_RANGE_DAMAGE, rules.COMBAT_MAGE_DAMAGE)
    return _by_style(
        style,
        rules.PROGRESSION_MELEE_BASE_DAMAGE + rules.PROGRESSION_MELEE_LEVEL_DAMAGE * level,
        rules.PROGRESSION_RANGE_BASE_DAMAGE + rules.PROGRESSION_RANGE_LEVEL_DAMAGE * level,
        rules.PROGRESSION_MAGE_BASE_DAMAGE + rules.PROGRESSION_MAGE_LEVEL_DAMAGE * level,
    )


@device_function
def _equipment_bonus(world: World, agent: Entity, column: int) -> int:
    if not world.rules.EQUIPMENT_SYSTEM_ENABLED:
        return 0
    return equipment_total(world, world.players[agent.id - 1], column)


@device_function
def _offense(world: World, attacker: Entity, style: int) -> int:
    rules = world.rules
    if attacker.id < 0:  # An NPC's offense is fixed when it spawns.
        return attacker.offense if rules.EQUIPMENT_SYSTEM_ENABLED else _skill_offense(rules, style, 0)
    from_skill = _skill_offense(rules, style, as_int64(attacker.skills[style].level))
    return from_skill + _equipment_bonus(world, attacker, ItemColumn.MELEE_ATTACK + style)


@device_function
def _defense(world: World, victim: Entity, style: int) -> int:
    rules = world.rules
    if victim.id < 0:
        return victim.defense
    from_skill = 0
    if rules.PROGRESSION_SYSTEM_ENABLED:
        from_skill = rules.PROGRESSION_BASE_DEFENSE + rules.PROGRESSION_LEVEL_DEFENSE * top_level(victim)
    return from_skill + _equipment_bonus(world, victim, ItemColumn.MELEE_DEFENSE + style)


@device_function
def _damage(world: World, attacker: Entity, victim: Entity, style: int) -> int:
    """Return the damage of an attack, by whichever of nmmo's two formulas the rules name.

    The default, "alt", subtracts the defense, but a share of the offense always gets through. "original" scales the
    offense down as the defense grows. Neither draws a random number.
    """
    offense = _offense(world, attacker, style)
    defense = _defense(world, victim, style)
    multiplier = _weakness_multiplier(world, style, victim)
    if world.rules.COMBAT_DAMAGE_FORMULA == _ORIGINAL_FORMULA:
        damage = multiplier * (offense * (_HALVING_DEFENSE / (_HALVING_DEFENSE + defense)))
    else:
        min_damage = offense * world.rules.COMBAT_MINIMUM_DAMAGE_PROPORTION
        damage = max(multiplier * offense - defense, min_damage)
    return int(max(min(damage, float(INT16_MAX)), 0.0))


@device_function
def _score_hit(world: World, agent: Entity, victim: Entity, style: int, damage: int) -> None:
    """Use up a piece of the attacking agent's ammunition, log the hit, and give the agent its experience."""
    player = world.players[agent.id - 1]
    ammunition = world.items[player.equipment[QUIVER]]
    if ammunition.attack[style] > 0 and world.rules.EQUIPMENT_SYSTEM_ENABLED:
        ammunition.quantity -= 1
        if ammunition.quantity == 0:
            destroy(world, ammunition)
        log_item_event(world, agent, Event.FIRE_AMMO, ammunition)  # As in nmmo, this logs the quantity that is left.

    skill_id = style + 1
    event = log_event(world, agent, Event.SCORE_HIT)
    event.type = skill_id
    event.number = damage
    event.target = victim.id
    player.damage_inflicted += damage
    gain_experience(world, agent, skill_id, world.rules.PROGRESSION_COMBAT_XP_SCALE)


@device_function
def _loot_agent(world: World, killer: Entity, victim: Entity) -> None:
    """Pass a dead agent's items to its killer in random order. What does not fit is lost, and an NPC takes nothing."""
    player = world.players[victim.id - 1]
    if killer.id < 0:
        destroy_inventory(world, player)
        return
    shuffle(world.rng, player.carried, player.num_carried)
    while player.num_carried:
        item = world.items[player.carried[0]]
        take_from_owner(world, item)
        if receive(world, killer, item):
            log_item_event(world, killer, Event.LOOT_ITEM, item)


@device_function
def _make_drop(world: World, npc: Entity, which: int) -> int:
    """Make one of the items that a dead NPC drops, and return its row, or 0 if it has no such drop."""
    item_type = npc.drops[which]
    if not item_type:
        return 0
    uniform(world.rng)  # nmmo rolls for the drop, although it is certain.
    return as_int64(make_item(world, item_type, combat_level(npc)).id)


@device_function
def _loot_npc(world: World, killer: Entity, npc: Entity) -> None:
    # As in nmmo, both items take a table row before either can give one back.
    armor_row = _make_drop(world, npc, ARMOR_DROP)
    tool_row = _make_drop(world, npc, TOOL_DROP)
    for row in (armor_row, tool_row):
        if row:
            collect(world, killer, world.items[row], Event.LOOT_ITEM)


@device_function
def _reward_kill(world: World, killer: Entity, victim: Entity) -> None:
    """Log a kill, and give the killer the victim's gold and items. As in nmmo, NPCs log kills and take gold too."""
    event = log_event(world, killer, Event.PLAYER_KILL)
    event.level = combat_level(victim)
    event.target = victim.id
    if victim.gold > 0:
        event = log_event(world, killer, Event.LOOT_GOLD)
        event.gold = victim.gold
        event.target = victim.id
        pay(victim, killer, victim.gold)
    if victim.id > 0:
        _loot_agent(world, killer, victim)
    else:
        _loot_npc(world, killer, victim)


@device_function
def attack(world: World, attacker: Entity) -> None:
    """Carry out the attack that an agent or an NPC has chosen, if it is possible."""
    if attacker.victim == NONE or not can_act(attacker):
        return
    victim = world.entities[attacker.victim]
    style = as_int64(attacker.style)
    is_agent = attacker.id > 0
    if victim.id == attacker.id or victim.health == 0 or distance(attacker, victim) > reach(world, style):
        return
    if is_agent and is_immune(world, victim):
        return

    damage = _damage(world, attacker, victim, style)
    if is_agent:
        _score_hit(world, attacker, victim, style, damage)
    victim.attacker_id = attacker.id
    victim.attacking_npc = MAX_AGENTS + attacker.table_row  # This is read only if the attacker is an NPC.
    # `world.tick` has not gone up yet, so this is the tick of the frame that will show the attack.
    attacker.latest_combat_tick = world.tick + 1
    victim.latest_combat_tick = world.tick + 1
    wound(world, victim, damage, attacker.id, style)
    if victim.health == 0:
        _reward_kill(world, attacker, victim)
