"""Hunger, thirst, harvests and regrowth."""

import numpy as np

from nmmo_common.compute.device_functions import Record, as_int64, device_function
from nmmo_sim.game import DeathCause, Event, Item, Material, Skill
from nmmo_sim.native.state.entities import NEIGHBOURS, gain_experience, heal, tile_of
from nmmo_sim.native.state.events import log
from nmmo_sim.native.state.records import Entity, Player, World
from nmmo_sim.native.state.rng import uniform
from nmmo_sim.native.systems.items import HAND, collect, make_item

_YIELD = np.zeros(len(Material), [(name, "i8") for name in ("skill", "tool", "item", "weapon")])
_YIELD[Material.FISH] = Skill.FISHING, Item.ROD, Item.RATION, 0
_YIELD[Material.HERB] = Skill.HERBALISM, Item.GLOVES, Item.POTION, 0
_YIELD[Material.ORE] = Skill.PROSPECTING, Item.PICKAXE, Item.WHETSTONE, Item.WAND
_YIELD[Material.TREE] = Skill.CARVING, Item.AXE, Item.ARROW, Item.SPEAR
_YIELD[Material.CRYSTAL] = Skill.ALCHEMY, Item.CHISEL, Item.RUNES, Item.BOW

_HARVESTED = np.isin(np.arange(len(Material)), [Material.SCRUB, *np.flatnonzero(_YIELD["item"]) - 1])


@device_function
def _privation(w: World, player: Player, rate: int) -> int:
    return int(rate * w.rules.RESOURCE_DAMAGE_REDUCTION) if player.resilient else as_int64(rate)


@device_function
def heal_or_starve(w: World, agent: Entity) -> None:
    player, rules, before = w.players[agent.id - 1], w.rules, agent.health
    if min(agent.food, agent.water) > rules.RESOURCE_HEALTH_REGEN_THRESHOLD * rules.RESOURCE_BASE:
        heal(w, agent, int(rules.PLAYER_BASE_HEALTH * rules.RESOURCE_HEALTH_RESTORE_FRACTION))
    hungry, thirsty = agent.food == 0, agent.water == 0
    if hungry:
        agent.health = max(agent.health - _privation(w, player, rules.RESOURCE_STARVATION_RATE), 0)
    if thirsty:
        agent.health = max(agent.health - _privation(w, player, rules.RESOURCE_DEHYDRATION_RATE), 0)
    if agent.health == 0:
        alone = DeathCause.HUNGER.value if hungry else DeathCause.THIRST.value
        player.cause = DeathCause.HUNGER_AND_THIRST.value if hungry and thirsty else alone
    player.health_restore = agent.health - before


@device_function
def _deplete(w: World, tile: int) -> None:
    w.tiles[tile] -= 1
    if not w.is_regrowing[tile]:
        w.is_regrowing[tile] = True
        w.regrowing[w.num_regrowing] = tile
        w.num_regrowing += 1


@device_function
def _collect_crop(w: World, agent: Entity, crop: Record) -> None:
    held = w.items[w.players[agent.id - 1].equipment[HAND]]
    level = min(held.level + 1, w.rules.PROGRESSION_LEVEL_MAX) if held.type_id == crop.tool else 1
    uniform(w.rng)  # nmmo rolls for the certain drop too
    item = make_item(w, crop.item, level)
    # The weapon takes its row before the first item can give one back.
    has_weapon = crop.weapon and w.rules.EQUIPMENT_SYSTEM_ENABLED and uniform(w.rng) < w.rules.WEAPON_DROP_PROB
    weapon_row = make_item(w, crop.weapon, level).id if has_weapon else 0
    collect(w, agent, item, Event.HARVEST_ITEM)
    if weapon_row:
        collect(w, agent, w.items[weapon_row], Event.HARVEST_ITEM)


@device_function
def _reap(w: World, agent: Entity, material: int) -> None:
    crop, rules = _YIELD[material], w.rules
    if rules.ITEM_SYSTEM_ENABLED:
        _collect_crop(w, agent, crop)
    experience = rules.PROGRESSION_AMMUNITION_XP_SCALE if crop.weapon else rules.PROGRESSION_CONSUMABLE_XP_SCALE
    gain_experience(w, agent, crop.skill, experience)


@device_function
def gather(w: World, agent: Entity) -> None:
    """Fish, and then harvest. The herb that marks a centre is harvested even without the profession system."""
    tile, fished = tile_of(agent), False
    for step in NEIGHBOURS:
        if w.tiles[tile + step] == Material.FISH:
            _deplete(w, tile + step)
            fished = True
    if fished:
        _reap(w, agent, Material.FISH.value)
    underfoot = as_int64(w.tiles[tile])
    if _YIELD[underfoot].item:
        _deplete(w, tile)
        _reap(w, agent, underfoot)


@device_function
def drink_and_eat(w: World, agent: Entity) -> None:
    tile, full, by_water = tile_of(agent), w.rules.RESOURCE_BASE, False
    helping = int(full * w.rules.RESOURCE_HARVEST_RESTORE_FRACTION)
    for step in NEIGHBOURS:
        by_water |= w.tiles[tile + step] == Material.WATER
    agent.water = max(agent.water - w.rules.RESOURCE_DEPLETION_RATE, 0)
    if by_water:
        agent.water = min(agent.water + helping, full)
        log(w, agent, Event.DRINK_WATER)
    agent.food = max(agent.food - w.rules.RESOURCE_DEPLETION_RATE, 0)
    if w.tiles[tile] == Material.FOILAGE:
        _deplete(w, tile)
        agent.food = min(agent.food + helping, full)
        log(w, agent, Event.EAT_FOOD)


@device_function
def regrow(w: World) -> None:
    """A tile leaves the list a tick after it regrows, so one harvested at once keeps its place."""
    kept = 0
    for i in range(w.num_regrowing):
        tile = w.regrowing[i]
        if not _HARVESTED[w.tiles[tile]]:
            w.is_regrowing[tile] = False
            continue
        w.regrowing[kept] = tile
        kept += 1
        chance = w.game.regrowth[w.tiles[tile]]
        if chance and uniform(w.rng) < chance:
            w.tiles[tile] += 1
    w.num_regrowing = kept
