"""Hunger, thirst, harvests and regrowth."""

import numpy as np

from nmmo_common.rules import rule, widen
from nmmo_sim.game import FULL, MAX_LEVEL, Event, Item, Material, Skill
from nmmo_sim.native.entities import NEIGHBOURS, gain_experience, tile_of
from nmmo_sim.native.events import log
from nmmo_sim.native.items import HAND, collect, make_item
from nmmo_sim.native.records import Entity, World
from nmmo_sim.native.rng import uniform

_APPETITE = 5
_HEALING = 10
_PRIVATION = 10
_WEAPON_CHANCE = 0.025

_YIELD = np.zeros(len(Material), [(name, "i8") for name in ("skill", "exp", "tool", "item", "weapon")])
_YIELD[Material.FISH] = Skill.FISHING, 30, Item.ROD, Item.RATION, 0
_YIELD[Material.HERB] = Skill.HERBALISM, 30, Item.GLOVES, Item.POTION, 0
_YIELD[Material.ORE] = Skill.PROSPECTING, 15, Item.PICKAXE, Item.WHETSTONE, Item.WAND
_YIELD[Material.TREE] = Skill.CARVING, 15, Item.AXE, Item.ARROW, Item.SPEAR
_YIELD[Material.CRYSTAL] = Skill.ALCHEMY, 15, Item.CHISEL, Item.RUNES, Item.BOW

_REGROWTH_CHANCE = np.zeros(len(Material))
_REGROWTH_CHANCE[[Material.OCEAN, Material.WEEDS]] = 0.02
_REGROWTH_CHANCE[Material.SCRUB] = 0.025
_REGROWTH_CHANCE[[Material.SLAG, Material.FRAGMENT]] = 0.1
_REGROWTH_CHANCE[Material.STUMP] = 0.105


@rule
def heal_or_starve(w: World, agent: Entity) -> None:
    player = w.players[agent.id - 1]
    health = agent.health
    if agent.food > FULL // 2 and agent.water > FULL // 2:
        health = min(health + _HEALING, FULL)
    privation = _PRIVATION // 2 if player.resilient else _PRIVATION
    health = max(health - privation * ((agent.food == 0) + (agent.water == 0)), 0)
    player.health_restore = health - agent.health
    agent.health = health


@rule
def _deplete(w: World, tile: int) -> None:
    w.tiles[tile] -= 1
    if not w.is_regrowing[tile]:
        w.is_regrowing[tile] = True
        w.regrowing[w.num_regrowing] = tile
        w.num_regrowing += 1


@rule
def _reap(w: World, agent: Entity, material: int) -> None:
    crop = _YIELD[material]
    held = w.items[w.players[agent.id - 1].equipment[HAND]]
    level = min(held.level + 1, MAX_LEVEL) if held.type_id == crop.tool else 1
    uniform(w.rng)  # nmmo rolls for the certain drop too
    item = make_item(w, crop.item, level)
    # The weapon takes its row before the first item can give one back.
    weapon_row = make_item(w, crop.weapon, level).id if crop.weapon and uniform(w.rng) < _WEAPON_CHANCE else 0
    collect(w, agent, item, Event.HARVEST_ITEM)
    if weapon_row:
        collect(w, agent, w.items[weapon_row], Event.HARVEST_ITEM)
    gain_experience(w, agent, crop.skill, crop.exp)


@rule
def forage(w: World, agent: Entity) -> None:
    """Fish, harvest, drink and eat, in that order."""
    tile = tile_of(agent)
    fished = by_water = False
    for step in NEIGHBOURS:
        if w.tiles[tile + step] == Material.FISH:
            _deplete(w, tile + step)
            fished = True
        elif w.tiles[tile + step] == Material.WATER:
            by_water = True
    if fished:
        _reap(w, agent, Material.FISH.value)
    underfoot = widen(w.tiles[tile])
    if _YIELD[underfoot].item:
        _deplete(w, tile)
        _reap(w, agent, underfoot)
    agent.water = max(agent.water - _APPETITE, 0)
    if by_water:
        agent.water = FULL
        log(w, agent, Event.DRINK_WATER)
    agent.food = max(agent.food - _APPETITE, 0)
    if underfoot == Material.FOILAGE:
        _deplete(w, tile)
        agent.food = FULL
        log(w, agent, Event.EAT_FOOD)


@rule
def regrow(w: World) -> None:
    """A tile leaves the list a tick after it regrows, so one harvested at once keeps its place."""
    kept = 0
    for i in range(w.num_regrowing):
        tile = w.regrowing[i]
        chance = _REGROWTH_CHANCE[w.tiles[tile]]
        if chance == 0:
            w.is_regrowing[tile] = False
            continue
        w.regrowing[kept] = tile
        kept += 1
        if uniform(w.rng) < chance:
            w.tiles[tile] += 1
    w.num_regrowing = kept
