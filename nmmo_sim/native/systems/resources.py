"""Hunger, thirst, harvests and regrowth. Agents eat, drink and harvest wherever they can, without choosing to."""

import numpy as np

from nmmo_common.compute.device_functions import Record, as_int64, device_function
from nmmo_sim.game import DeathCause, Event, Item, Material, Skill
from nmmo_sim.native.state.entities import NEIGHBOUR_STEPS, gain_experience, heal, tile_of
from nmmo_sim.native.state.events import log_event
from nmmo_sim.native.state.records import Entity, Player, World
from nmmo_sim.native.state.rng import uniform
from nmmo_sim.native.systems.items import HAND, collect, make_item

# By Material: the skill that harvesting it trains, the tool that improves the harvest, the item that it yields, and a
# weapon that it may yield too. All are 0 for a material that is no crop.
_CROPS = np.zeros(len(Material), [(name, "i8") for name in ("skill", "tool", "item", "weapon")])
_CROPS[Material.FISH] = Skill.FISHING, Item.ROD, Item.RATION, 0
_CROPS[Material.HERB] = Skill.HERBALISM, Item.GLOVES, Item.POTION, 0
_CROPS[Material.ORE] = Skill.PROSPECTING, Item.PICKAXE, Item.WHETSTONE, Item.WAND
_CROPS[Material.TREE] = Skill.CARVING, Item.AXE, Item.ARROW, Item.SPEAR
_CROPS[Material.CRYSTAL] = Skill.ALCHEMY, Item.CHISEL, Item.RUNES, Item.BOW

# Each of these is numbered just below the material that it is left from, and that it grows back into.
_DEPLETED = (Material.SCRUB, Material.SLAG, Material.STUMP, Material.FRAGMENT, Material.WEEDS, Material.OCEAN)
_IS_DEPLETED = np.isin(np.arange(len(Material)), _DEPLETED)  # by Material


@device_function
def _starvation_damage(world: World, player: Player, rate: int) -> int:
    """Return the damage from one tick without food, or without water. A resilient agent takes less."""
    return int(rate * world.rules.RESOURCE_DAMAGE_REDUCTION) if player.resilient else as_int64(rate)


@device_function
def heal_or_starve(world: World, agent: Entity) -> None:
    """Heal an agent that has plenty of both food and water, and hurt one that has run out of either."""
    rules = world.rules
    player = world.players[agent.id - 1]
    health_before = agent.health
    if min(agent.food, agent.water) > rules.RESOURCE_HEALTH_REGEN_THRESHOLD * rules.RESOURCE_BASE:
        heal(world, agent, int(rules.PLAYER_BASE_HEALTH * rules.RESOURCE_HEALTH_RESTORE_FRACTION))

    is_hungry = agent.food == 0
    is_thirsty = agent.water == 0
    if is_hungry:
        agent.health = max(agent.health - _starvation_damage(world, player, rules.RESOURCE_STARVATION_RATE), 0)
    if is_thirsty:
        agent.health = max(agent.health - _starvation_damage(world, player, rules.RESOURCE_DEHYDRATION_RATE), 0)
    player.health_restore = agent.health - health_before

    if agent.health == 0:
        if is_hungry and is_thirsty:
            player.cause = DeathCause.HUNGER_AND_THIRST.value
        elif is_hungry:
            player.cause = DeathCause.HUNGER.value
        else:
            player.cause = DeathCause.THIRST.value


@device_function
def _deplete(world: World, tile: int) -> None:
    """Turn a tile into what is left of it after a harvest, and list it for regrowth."""
    world.tiles[tile] -= 1
    if not world.is_regrowing[tile]:
        world.is_regrowing[tile] = True
        world.regrowing[world.num_regrowing] = tile
        world.num_regrowing += 1


@device_function
def _collect_crop(world: World, agent: Entity, crop: Record) -> None:
    """Give an agent a crop's item, and sometimes its weapon. With the right tool, they are a level above the tool's."""
    rules = world.rules
    held = world.items[world.players[agent.id - 1].equipment[HAND]]
    level = min(held.level + 1, rules.PROGRESSION_LEVEL_MAX) if held.type_id == crop.tool else 1

    # As in nmmo, both items take a table row before either can give one back.
    uniform(world.rng)  # nmmo rolls for the first item too, although it is certain.
    item = make_item(world, crop.item, level)
    weapon_row = 0
    if crop.weapon and rules.EQUIPMENT_SYSTEM_ENABLED and uniform(world.rng) < rules.WEAPON_DROP_PROB:
        weapon_row = make_item(world, crop.weapon, level).id

    collect(world, agent, item, Event.HARVEST_ITEM)
    if weapon_row:
        collect(world, agent, world.items[weapon_row], Event.HARVEST_ITEM)


@device_function
def _reward_harvest(world: World, agent: Entity, material: int) -> None:
    """Give an agent the items and the experience for one harvest of a material."""
    rules = world.rules
    crop = _CROPS[material]
    if rules.ITEM_SYSTEM_ENABLED:
        _collect_crop(world, agent, crop)
    # The crops that may yield a weapon are those whose item is ammunition.
    experience = rules.PROGRESSION_AMMUNITION_XP_SCALE if crop.weapon else rules.PROGRESSION_CONSUMABLE_XP_SCALE
    gain_experience(world, agent, crop.skill, experience)


@device_function
def harvest(world: World, agent: Entity) -> None:
    """Catch the fish beside an agent, and then harvest the tile under it.

    As in nmmo, fishing empties every neighbouring tile of fish for a single catch. The herb that marks a centre is
    harvested even in a game without the profession system.
    """
    tile = tile_of(agent)
    has_fished = False
    for step in NEIGHBOUR_STEPS:
        if world.tiles[tile + step] == Material.FISH:
            _deplete(world, tile + step)
            has_fished = True
    if has_fished:
        _reward_harvest(world, agent, Material.FISH.value)

    material = as_int64(world.tiles[tile])
    if _CROPS[material].item:
        _deplete(world, tile)
        _reward_harvest(world, agent, material)


@device_function
def drink_and_eat(world: World, agent: Entity) -> None:
    """Use up some of an agent's water and food. It then drinks if it is beside water, and eats if it is on foliage."""
    rules = world.rules
    tile = tile_of(agent)
    full = rules.RESOURCE_BASE
    portion = int(full * rules.RESOURCE_HARVEST_RESTORE_FRACTION)

    is_beside_water = False
    for step in NEIGHBOUR_STEPS:
        is_beside_water |= world.tiles[tile + step] == Material.WATER
    agent.water = max(agent.water - rules.RESOURCE_DEPLETION_RATE, 0)
    if is_beside_water:
        agent.water = min(agent.water + portion, full)
        log_event(world, agent, Event.DRINK_WATER)

    agent.food = max(agent.food - rules.RESOURCE_DEPLETION_RATE, 0)
    if world.tiles[tile] == Material.FOILAGE:
        _deplete(world, tile)
        agent.food = min(agent.food + portion, full)
        log_event(world, agent, Event.EAT_FOOD)


@device_function
def regrow(world: World) -> None:
    """Let each depleted tile grow back with its material's probability, drawing in the order of the harvests.

    As in nmmo, a tile leaves the list only on the tick after it regrows. So one that is harvested again at once keeps
    its position in the order.
    """
    num_kept = 0
    for i in range(world.num_regrowing):
        tile = world.regrowing[i]
        material = world.tiles[tile]
        if not _IS_DEPLETED[material]:
            world.is_regrowing[tile] = False
            continue
        world.regrowing[num_kept] = tile
        num_kept += 1
        prob = world.game.regrowth[material]
        if prob and uniform(world.rng) < prob:
            world.tiles[tile] += 1
    world.num_regrowing = num_kept
