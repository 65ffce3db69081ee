"""The rules that users can change, under the names of nmmo's Config: their defaults, ranges and meanings."""

import itertools
from collections.abc import Mapping
from typing import Any, NamedTuple

from pydantic import TypeAdapter

from nmmo_common.errors import suggest
from nmmo_sim.actions import TOKENS
from nmmo_sim.game import (
    AGENT_CAPACITY,
    ENTITIES_IN_VIEW,
    INVENTORY_SIZE,
    LEVEL_CAPACITY,
    MAP_SIDE,
    MARKET_SIZE,
    MAX_AGENTS,
    MAX_HORIZON,
    MAX_NPCS,
    PRICES,
    TEAMMATES_HEARD,
    VISION,
    System,
)

Range = tuple[float, float]  # the lowest and the highest value
DAMAGE_FORMULAS = ("alt", "original")  # the names of nmmo's two functions for damage


class Rule(NamedTuple):
    """One of the game's constants.

    Attributes:
        default: Its default, whose type is the rule's type. None stands for a whole number that may also be none.
        meaning: A line for `nmmo-lab rules`.
        needs: The systems and features of a game without which it has no effect. `Setup.reads` defines the features.
        allowed: Its lowest and highest values.
        native: The values that the native engine takes, if those are fewer.
        frame: The values that a frame can hold, if those are fewer.
        setting: The `env` setting that is another name for it, if there is one.
    """

    default: Any
    meaning: str
    needs: tuple[str, ...] = ()
    allowed: Range = (0, 1000)
    native: Range | None = None
    frame: Range | None = None
    setting: str | None = None


def _needing(*needs: str, **rules: Rule) -> dict[str, Rule]:
    """Return a group of rules that all need some systems or features, besides what each needs by itself."""
    return {name: rule._replace(needs=needs + rule.needs) for name, rule in rules.items()}


def _for_each_style(name: str, default: int, meaning: str) -> dict[str, Rule]:
    """Return a rule for each style of combat. The style fills the braces in `name` and in `meaning`."""
    return {name.format(style.upper()): Rule(default, meaning.format(style)) for style in ("melee", "range", "mage")}


def _fraction(default: float, meaning: str, needs: tuple[str, ...] = ()) -> Rule:
    """Return a rule whose value is from 0 to 1."""
    return Rule(default, meaning, needs=needs, allowed=(0, 1))


def _capacity(default: int, meaning: str, nmmo_limit: int = 1024) -> Rule:
    """Return a rule that sizes an observation or a head. Frames can hold less, and the native engine no other size."""
    return Rule(default, meaning, allowed=(1, nmmo_limit), native=(default, default), frame=(1, default))


def level_thresholds(levels: int) -> list[int]:
    """Return the experience that each level takes, from level 1 up, by nmmo's formula."""
    increments = (round(90 * level**0.5) for level in range(levels))
    return list(itertools.accumulate(increments))


RULES: dict[str, Rule] = {
    **{system.switch: Rule(True, f"The {system.name.lower()} system") for system in System},
    "PLAYER_N": Rule(
        128, "Agents in a world", allowed=(1, AGENT_CAPACITY), native=(1, MAX_AGENTS), setting="num_agents"
    ),
    "HORIZON": Rule(
        1024, "Ticks in an episode", allowed=(1, 32766), native=(1, MAX_HORIZON), setting="max_episode_length"
    ),
    "MAP_CENTER": Rule(128, "Side of the playable square, an even number", allowed=(32, 1024), setting="map_size"),
    "MAP_N": Rule(256, "Maps to draw from", allowed=(1, 100_000), setting="num_maps"),
    "MAP_FORCE_GENERATION": Rule(False, "Make each map again", setting="map_force_generation"),
    "TASK_EMBED_DIM": Rule(2048, "Width of a task's vector", allowed=(8, 16384), setting="task_size"),
    "PLAYER_BASE_HEALTH": Rule(100, "Full health, for NPCs too", allowed=(1, 10_000)),
    "PLAYER_HEALTH_INCREMENT": Rule(0, "Health that every agent regains each tick"),
    "IMMORTAL": Rule(False, "Agents take no damage, and neither eat nor drink"),
    "ALLOW_MOVE_INTO_OCCUPIED_TILE": Rule(True, "Agents may step onto a tile that someone is on"),
    "DEATH_FOG_ONSET": Rule(
        None, "Tick from which fog closes in, or none", allowed=(0, 32766), setting="death_fog_tick"
    ),
    "PROVIDE_DEATH_FOG_OBS": Rule(False, "Show the fog as Tile's fourth column; on in every game but tasks"),
    **_needing(
        "fog",
        DEATH_FOG_SPEED=Rule(1.0, "Tiles that the fog advances each tick", allowed=(0, 7)),
        DEATH_FOG_FINAL_SIZE=Rule(8, "Radius of the square that stays safe", allowed=(0, 79)),
    ),
    **_needing(
        "TERRAIN",
        MAP_RESET_FROM_FRACTAL=Rule(True, "Strew resources anew at each reset; otherwise a map always has the same"),
        TERRAIN_FLIP_SEED=Rule(False, "Play on the evaluation's maps"),
        TERRAIN_FREQUENCY=Rule(-3.0, "Log2 of the finest noise's frequency", allowed=(-10, 2)),
        TERRAIN_FREQUENCY_OFFSET=Rule(7.0, "With less, the noise has coarser octaves too", allowed=(0, 16)),
        TERRAIN_LOG_INTERPOLATE_MIN=Rule(-2.0, "Log10 of how widely the first map blends octaves", allowed=(-2, 4)),
        TERRAIN_LOG_INTERPOLATE_MAX=Rule(0.0, "The same for the last map", allowed=(-2, 4)),
        TERRAIN_TILES_PER_OCTAVE=Rule(8, "Tiles of MAP_CENTER for each octave of noise", allowed=(2, 16)),
        TERRAIN_WATER=_fraction(0.3, "Height up to which a tile is water"),
        TERRAIN_GRASS=_fraction(0.7, "Height up to which it is grass"),
        TERRAIN_FOILAGE=_fraction(0.85, "Height up to which it is foliage; above is stone"),
        TERRAIN_RESET_TO_GRASS=Rule(False, "Start from grass everywhere", needs=("fresh maps",)),
        TERRAIN_DISABLE_STONE=Rule(False, "Turn stone into grass"),
        TERRAIN_SCATTER_EXTRA_RESOURCES=Rule(True, "Scatter extra water and foliage", needs=("fresh maps",)),
    ),
    **_needing(
        "RESOURCE",
        RESOURCE_BASE=Rule(100, "Full food and water", allowed=(1, 10_000)),
        RESOURCE_DEPLETION_RATE=Rule(5, "Food and water used each tick"),
        RESOURCE_STARVATION_RATE=Rule(10, "Health lost on a tick without food"),
        RESOURCE_DEHYDRATION_RATE=Rule(10, "Health lost on a tick without water"),
        RESOURCE_RESILIENT_POPULATION=Rule(
            0.2, "Share of resilient agents", allowed=(0, 1), setting="resilient_population"
        ),
        RESOURCE_DAMAGE_REDUCTION=_fraction(
            0.5, "Share of that loss that the resilient take; with 0, none is resilient"
        ),
        RESOURCE_FOILAGE_RESPAWN=_fraction(0.025, "Chance each tick that eaten foliage regrows"),
        RESOURCE_HARVEST_RESTORE_FRACTION=_fraction(1.0, "Share of RESOURCE_BASE that a meal or a drink gives"),
        RESOURCE_HEALTH_REGEN_THRESHOLD=_fraction(0.5, "Share of full food and water above which an agent heals"),
        RESOURCE_HEALTH_RESTORE_FRACTION=_fraction(0.1, "Share of full health that it then regains each tick"),
    ),
    **_needing(
        "COMBAT",
        COMBAT_SPAWN_IMMUNITY=Rule(
            20, "Ticks before agents can hurt each other", allowed=(0, 32766), setting="spawn_immunity"
        ),
        COMBAT_ALLOW_FLEXIBLE_STYLE=Rule(True, "Turn it off to let the styles differ in reach"),
        COMBAT_STATUS_DURATION=Rule(3, "Ticks after a blow in which items cannot be handled", needs=("ITEM",)),
        COMBAT_WEAKNESS_MULTIPLIER=Rule(
            1.5, "Factor on the style that a victim is weak to", needs=("PROGRESSION",), allowed=(0, 10)
        ),
        COMBAT_MINIMUM_DAMAGE_PROPORTION=Rule(
            0.25, "Share of the offense that gets through any defense", allowed=(0, 10)
        ),
        COMBAT_DAMAGE_FORMULA=Rule("alt", "alt subtracts the defense; original multiplies by 15 / (15 + defense)"),
        **_for_each_style("COMBAT_{}_REACH", 3, "Reach of {}"),
    ),
    **_needing(
        "COMBAT",
        "flat damage",
        **_for_each_style("COMBAT_{}_DAMAGE", 10, "Offense of {}, without the progression system"),
    ),
    **_needing(
        "PROGRESSION",
        PROGRESSION_BASE_LEVEL=Rule(1, "Level at which every skill starts", allowed=(0, 99)),
        PROGRESSION_LEVEL_MAX=Rule(10, "Highest level", allowed=(1, 99), native=(1, LEVEL_CAPACITY)),
        PROGRESSION_EXP_THRESHOLD=Rule(level_thresholds(10), "Experience that each level takes", allowed=(0, 32767)),
        PROGRESSION_COMBAT_XP_SCALE=Rule(6, "Experience for a blow", needs=("COMBAT",)),
        PROGRESSION_AMMUNITION_XP_SCALE=Rule(15, "Experience for ore, a tree or a crystal", needs=("PROFESSION",)),
        PROGRESSION_CONSUMABLE_XP_SCALE=Rule(30, "Experience for a fish or a herb", needs=("PROFESSION",)),
    ),
    **_needing(
        "PROGRESSION",
        "COMBAT",
        **_for_each_style("PROGRESSION_{}_BASE_DAMAGE", 10, "Offense of {} before levels"),
        **_for_each_style("PROGRESSION_{}_LEVEL_DAMAGE", 5, "Offense of {} for each level"),
        PROGRESSION_BASE_DEFENSE=Rule(0, "An agent's defense before levels"),
        PROGRESSION_LEVEL_DEFENSE=Rule(5, "Its defense for each level of its best skill"),
    ),
    **_needing(
        "NPC",
        NPC_ALLOW_ATTACK_OTHER_NPCS=Rule(False, "NPCs count each other, and themselves, as targets"),
        NPC_SPAWN_AGGRESSIVE=_fraction(
            0.8, "Danger from which an NPC is aggressive: 0 at the edge, 1 in the middle", needs=("danger",)
        ),
        NPC_SPAWN_NEUTRAL=_fraction(0.5, "Danger from which it fights back", needs=("danger",)),
    ),
    **_needing(
        "NPC",
        "scattered NPCs",
        NPC_N=Rule(256, "NPCs in a world", allowed=(0, 4096), native=(0, MAX_NPCS), setting="num_npcs"),
        NPC_DEFAULT_REFILL_DEAD_NPCS=Rule(True, "Keep spawning after the first tick"),
        NPC_SPAWN_ATTEMPTS=Rule(25, "Attempts to spawn one, each tick"),
        NPC_SPAWN_PASSIVE=_fraction(0.0, "Danger below which none spawns"),
        NPC_LEVEL_MIN=Rule(1, "An NPC's level at the edge", needs=("PROGRESSION",), allowed=(0, 99)),
        NPC_LEVEL_MAX=Rule(10, "Its level in the middle", needs=("PROGRESSION",), allowed=(0, 99)),
    ),
    **_needing(
        "NPC",
        "EQUIPMENT",
        NPC_BASE_DAMAGE=Rule(0, "An NPC's offense before levels"),
        NPC_LEVEL_DAMAGE=Rule(8, "Its offense for each level"),
        NPC_BASE_DEFENSE=Rule(0, "Its defense before levels"),
        NPC_LEVEL_DEFENSE=Rule(8, "Its defense for each level"),
        NPC_LEVEL_MULTIPLIER=Rule(1.0, "Factor on what it gets for each level", allowed=(0, 10)),
    ),
    **_needing(
        "ITEM",
        ITEM_ALLOW_GIFT=Rule(True, "Agents may give items and gold"),
        ITEM_INVENTORY_CAPACITY=_capacity(INVENTORY_SIZE, "Places in an inventory"),
        WEAPON_DROP_PROB=_fraction(
            0.025, "Chance of a weapon with harvested ammunition", needs=("EQUIPMENT", "PROFESSION")
        ),
        EQUIPMENT_WEAPON_BASE_DAMAGE=Rule(5, "A weapon's attack before levels"),
        EQUIPMENT_WEAPON_LEVEL_DAMAGE=Rule(5, "Its attack for each level"),
        EQUIPMENT_AMMUNITION_BASE_DAMAGE=Rule(5, "Ammunition's attack before levels"),
        EQUIPMENT_AMMUNITION_LEVEL_DAMAGE=Rule(10, "Its attack for each level"),
        EQUIPMENT_TOOL_BASE_DEFENSE=Rule(15, "A tool's defense before levels"),
        EQUIPMENT_TOOL_LEVEL_DEFENSE=Rule(0, "Its defense for each level"),
        EQUIPMENT_ARMOR_BASE_DEFENSE=Rule(0, "Armor's defense before levels"),
        EQUIPMENT_ARMOR_LEVEL_DEFENSE=Rule(3, "Its defense for each level"),
    ),
    **_needing(
        "PROFESSION",
        PROGRESSION_SPAWN_CLUSTERS=Rule(64, "Clusters each of ore, trees and crystals"),
        PROGRESSION_SPAWN_UNIFORMS=Rule(256, "Herbs, and fish", allowed=(0, 10_000)),
        PROFESSION_ORE_RESPAWN=_fraction(0.1, "Chance each tick that ore comes back"),
        PROFESSION_TREE_RESPAWN=_fraction(0.105, "The same for a tree"),
        PROFESSION_CRYSTAL_RESPAWN=_fraction(0.1, "The same for a crystal"),
        PROFESSION_HERB_RESPAWN=_fraction(0.02, "The same for a herb"),
        PROFESSION_FISH_RESPAWN=_fraction(0.02, "The same for a fish"),
    ),
    **_needing(
        "EXCHANGE",
        EXCHANGE_BASE_GOLD=Rule(1, "Gold with which an agent starts"),
        EXCHANGE_LISTING_DURATION=Rule(3, "Ticks for which an item stays on the market"),
        MARKET_N_OBS=_capacity(MARKET_SIZE, "Listings shown", nmmo_limit=8192),
        PRICE_N_OBS=_capacity(PRICES, "Highest price"),
    ),
    **_needing(
        "COMMUNICATION",
        COMMUNICATION_N_OBS=_capacity(TEAMMATES_HEARD, "Teammates shown"),
        COMMUNICATION_NUM_TOKENS=_capacity(TOKENS, "Tokens to choose from"),
    ),
    "PLAYER_VISION_RADIUS": _capacity(VISION, "Tiles seen in each direction", nmmo_limit=32),
    "PLAYER_N_OBS": _capacity(ENTITIES_IN_VIEW, "Entities shown"),
    "MAP_SIZE": Rule(MAP_SIDE, "Side of the map with its void", allowed=(48, 1056), frame=(MAP_SIDE, MAP_SIDE)),
    "PROVIDE_ACTION_TARGETS": Rule(True, "Show the masks", frame=(1, 1)),
    "PROVIDE_NOOP_ACTION_TARGET": Rule(True, "Give each pointing head an option that does nothing", frame=(1, 1)),
    "USE_CYTHON": Rule(True, "Let nmmo use its compiled helpers", native=(1, 1)),
}
SETTING_OF_RULE = {name: rule.setting for name, rule in RULES.items() if rule.setting}

_NEVER_READ = "has no effect in nmmo 2.1.2. Leave it out"
_IS_CODE = "is code, which no setting can hold. Subclass nmmo's Config, and use nmmo.Env itself"
# The other names in nmmo's Config, each with the end of a sentence that says why it cannot be set.
_NOT_RULES = {
    "GAME_PACKS": "is chosen with --game",
    "TEAMS": "is made from --env.team-size",
    "CURRICULUM_FILE_PATH": "is chosen with -c in training, and with -t in evaluation",
    "ALLOW_MULTI_TASKS_PER_AGENT": "has no effect: an agent has one task. Combine goals with `sum` or `product`",
    **dict.fromkeys(("PLAYERS", "PLAYER_LOADER", "MAP_GENERATOR", "PROFESSION_CONSUMABLE_RESTORE"), _IS_CODE),
    **dict.fromkeys(("TERRAIN_VOID", "NPC_LEVEL_SPREAD", "ITEM_N", "RESOURCE_FOILAGE_CAPACITY"), _NEVER_READ),
    **{f"PROFESSION_{crop}_CAPACITY": _NEVER_READ for crop in ("ORE", "TREE", "CRYSTAL", "HERB", "FISH")},
    **dict.fromkeys(("MAX_HORIZON", "MAP_N_TILE"), "is a limit of nmmo's own, not a rule. Leave it out"),
    **dict.fromkeys(
        ["MAP_GENERATE_PREVIEWS", "MAP_PREVIEW_DOWNSCALE"]
        + [f"PATH_{name}" for name in ("ROOT", "CWD", "RESOURCE", "TILE", "MAPS", "MAP_SUFFIX", "FRACTAL_SUFFIX")],
        "is about nmmo's map files. Here maps are kept in your cache folder, or in $NMMO_LAB_CACHE",
    ),
    "MAP_BORDER": "follows from MAP_CENTER. Set that",
    "INVENTORY_N_OBS": "follows from ITEM_INVENTORY_CAPACITY. Set that",
    **dict.fromkeys(("MAP_N_OBS", "PLAYER_VISION_DIAMETER"), "follows from PLAYER_VISION_RADIUS. Set that"),
}


def describe_range(rule: Rule) -> str:
    """Return the values that a rule takes, in words, such as "a number from 0 to 1"."""
    if isinstance(rule.default, bool):
        return "true or false"
    if isinstance(rule.default, str):
        return " or ".join(DAMAGE_FORMULAS)
    low, high = rule.allowed
    if isinstance(rule.default, float):
        return f"a number from {low} to {high}"
    if isinstance(rule.default, list):
        return f"a list of whole numbers from {low} to {high}"
    if rule.default is None:
        return f"a whole number from {low} to {high}, or none"
    return f"a whole number from {low} to {high}"


def _parse_number(value: Any, allowed: Range, whole: bool) -> float:
    """Return a number within a range. People also write 1e-4 and 1/16, which YAML and flags deliver as text."""
    numerator, _, denominator = str(value).partition("/")
    number = float(numerator) / float(denominator or 1)
    low, high = allowed
    if not low <= number <= high or (whole and not number.is_integer()):
        raise ValueError
    return int(number) if whole else number


def _parse_value(rule: Rule, value: Any) -> Any:
    """Return a value in a rule's type, or raise one of the errors that `read_rules` catches."""
    if isinstance(rule.default, bool):
        return TypeAdapter(bool).validate_python(value)
    if isinstance(rule.default, str):
        if value not in DAMAGE_FORMULAS:
            raise ValueError
        return str(value)
    if isinstance(rule.default, list):
        parts = value.strip("[] ").split(",") if isinstance(value, str) else value
        return [_parse_number(part, rule.allowed, whole=True) for part in parts]
    if rule.default is None and str(value).lower() in ("none", "null", "~"):
        return None
    return _parse_number(value, rule.allowed, whole=not isinstance(rule.default, float))


def standard_rule_name(name: Any) -> str:
    """Return a rule's name as `RULES` spells it. Users may write it in either case."""
    return str(name).strip().upper()


def read_rules(given: Mapping[Any, Any]) -> dict[str, Any]:
    """Return a user's rules in the order of their names, with values of the right types, or raise a ValueError."""
    rules = {}
    for key, value in given.items():
        name = standard_rule_name(key)
        if name in _NOT_RULES:
            raise ValueError(f"The rule {name} {_NOT_RULES[name]}.")
        if name not in RULES:
            raise ValueError(f"There is no rule {key!r}. {suggest(name, RULES)} `nmmo-lab rules` lists them.")
        try:
            rules[name] = _parse_value(RULES[name], value)
        except (ValueError, TypeError, ArithmeticError):
            expected = describe_range(RULES[name])
            raise ValueError(f"The rule {name} is {value!r:.60}, and should be {expected}.") from None
    return dict(sorted(rules.items()))
