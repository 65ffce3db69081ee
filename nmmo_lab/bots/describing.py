"""An observation in words, for a language model or a person."""

from collections.abc import Iterable, Sequence
from types import SimpleNamespace

import numpy as np

from nmmo_lab.bots.reading import game_facts, items_in, legal_options, me, others
from nmmo_sim.game import COMBAT_SKILLS, MAP_MIDDLE, Direction, EntityColumn, Item, Material, NpcType, Skill, System
from nmmo_sim.padded import TILE_COL, TILE_FOG, TILE_MATERIAL, TILE_ROW, Observation, used_rows

_RESOURCES = {
    "water": Material.WATER,
    "foliage": Material.FOILAGE,
    "fish": Material.FISH,
    "herb": Material.HERB,
    "ore": Material.ORE,
    "tree": Material.TREE,
    "crystal": Material.CRYSTAL,
}

# The most characters of each list that can grow. With these, the whole text has fewer than 2,000.
_ROOM_FOR_ENTITIES = 340
_ROOM_FOR_INVENTORY = 360
_ROOM_FOR_MESSAGES = 130
_ROOM_FOR_PURCHASES = 110
_ROOM_FOR_TARGETS = 50
_ROOM_FOR_ITEM_TYPES = 70


def describe(observation: Observation) -> str:
    """Return what an agent sees, holds and may do, in fewer than 2,000 characters.

    Places are given from the agent, as in "2 north 1 east". A long list keeps its nearest or cheapest entries, and says
    how many more there are. The task is not in the text, since an observation has only its vector.

    Args:
        observation: One agent's observation in nmmo's format, from a player's `act`, `parallel_env` or `nmmo.Env`.

    Example:
        ```python
        observations, infos = nmmo_lab.parallel_env().reset(seed=1)
        print(nmmo_lab.describe(observations[1]))
        ```
    """
    own = me(observation)
    if not own.id:
        return f"You are agent {observation['AgentId']}, and you are dead."
    team = _team_of(observation, own)
    lines = [
        _whereabouts(observation, own, team),
        _condition(observation, own),
        _fog(observation),
        _resources(observation, own),
        _entities(observation, own, team),
        _messages(observation, own),
        _inventory(observation),
        _options(observation),
    ]
    return "\n".join(line for line in lines if line)


def _team_of(observation: Observation, own: SimpleNamespace) -> range:
    """Return the ids of the agent's team. Without teams, that is its own alone."""
    facts = game_facts(observation)
    leader = facts.get("leader", own.id)
    return range(leader, leader + facts.get("team_size", 1))


def _whereabouts(observation: Observation, own: SimpleNamespace, team: range) -> str:
    in_team = f" of the team of agents {team[0]} to {team[-1]}," if len(team) > 1 else ""
    return (
        f"Tick {observation['CurrentTick']}. You are agent {own.id}{in_team} at row {own.row}, column {own.col}. "
        f"The map's centre is {_place(MAP_MIDDLE, MAP_MIDDLE, own)}."
    )


def _condition(observation: Observation, own: SimpleNamespace) -> str:
    systems = game_facts(observation).get("systems")
    needs_supplies = systems is None or (systems >> System.RESOURCE) & 1
    supplies = f", food {own.food}, water {own.water}" if needs_supplies else ""
    sentences = [f"Health {own.health}{supplies}, gold {own.gold}."]

    levels = {skill.name.lower(): getattr(own, f"{skill.name.lower()}_level") for skill in Skill}
    trained = [f"{skill} {level}" for skill, level in levels.items() if level > 1]
    if trained:
        sentences.append(f"Levels: {', '.join(trained)}.")
    if own.attacker_id:
        sentences.append(f"Last attacked by {_name_of_entity(own.attacker_id)}.")
    return " ".join(sentences)


def _fog(observation: Observation) -> str:
    tiles = observation["Tile"]
    if tiles.shape[1] <= TILE_FOG:
        return ""
    damage_here = tiles[len(tiles) // 2, TILE_FOG]
    if damage_here > 0:
        return f"The fog takes {damage_here} health each tick here."
    return "The fog is in view." if (tiles[:, TILE_FOG] > 0).any() else ""


def _resources(observation: Observation, own: SimpleNamespace) -> str:
    tiles = observation["Tile"]
    steps = abs(tiles[:, TILE_ROW] - own.row) + abs(tiles[:, TILE_COL] - own.col)
    nearest_first = tiles[np.argsort(steps, kind="stable")]
    found = []
    for name, material in _RESOURCES.items():
        of_material = nearest_first[nearest_first[:, TILE_MATERIAL] == material]
        if len(of_material):
            row, col = of_material[0, [TILE_ROW, TILE_COL]].tolist()
            found.append(f"{name} {_place(row, col, own)}")
    return f"Nearest resources: {'; '.join(found)}." if found else "No resources are in view."


def _entities(observation: Observation, own: SimpleNamespace, team: range) -> str:
    entries = []
    for other in others(observation):
        level = max(getattr(other, f"{skill.name.lower()}_level") for skill in COMBAT_SKILLS)
        traits = [f"level {level}"] if level else []  # A game without progression has no levels.
        traits.append(f"health {other.health}")
        if other.id in team:
            traits.insert(0, "teammate")
        elif other.npc_type != NpcType.PLAYER:
            traits.insert(0, NpcType(other.npc_type).name.lower())
        entries.append(f"{_name_of_entity(other.id)} ({', '.join(traits)}) {_place(other.row, other.col, own)}")
    return f"You see {_listed(entries, _ROOM_FOR_ENTITIES, '; ') or 'nobody'}."


def _messages(observation: Observation, own: SimpleNamespace) -> str:
    if "Communication" not in observation:
        return ""
    entries = []
    for agent_id, row, col, message in used_rows(observation["Communication"]).tolist():
        if agent_id != own.id:
            token = f" says {message - 1}" if message else ""  # The message 0 is no token.
            entries.append(f"agent {agent_id} ({_place(row, col, own)}){token}")
    return f"You hear {_listed(entries, _ROOM_FOR_MESSAGES, '; ')}." if entries else ""


def _inventory(observation: Observation) -> str:
    entries = []
    for item in items_in(observation, "Inventory"):
        equipped = " (equipped)" if item.equipped else ""
        on_sale = f" (on sale for {item.listed_price})" if item.listed_price else ""
        entries.append(f"{_name_of_item(item)}{equipped}{on_sale}")
    return f"You hold {_listed(entries, _ROOM_FOR_INVENTORY) or 'nothing'}."


def _options(observation: Observation) -> str:
    """Return the sentence that says what the masks allow."""
    ids = observation["Entity"][:, EntityColumn.ID].tolist()
    inventory = items_in(observation, "Inventory")
    market = items_in(observation, "Market")

    def item_types(action: str) -> str:
        items = [inventory[option] for option in legal_options(observation, action, "InventoryItem")]
        # To use an equipped item is to take it off.
        return _listed(_distinct(_type_of(item) for item in items if not item.equipped), _ROOM_FOR_ITEM_TYPES)

    directions = [Direction(option).name.lower() for option in legal_options(observation, "Move", "Direction")]
    targets = [_name_of_entity(ids[option]) for option in legal_options(observation, "Attack", "Target")]
    affordable = [market[option] for option in legal_options(observation, "Buy", "MarketItem")]
    affordable.sort(key=lambda item: item.listed_price)
    purchases = _distinct(f"{_name_of_item(item)} for {item.listed_price}" for item in affordable)
    spare_items = legal_options(observation, "Give", "InventoryItem")
    gifts = {
        "an item": spare_items and legal_options(observation, "Give", "Target"),
        "gold": legal_options(observation, "GiveGold", "Target"),
    }
    objects_by_verb = {
        "move": ", ".join(directions),
        "attack": _listed(targets, _ROOM_FOR_TARGETS),
        "use": item_types("Use"),
        "sell": item_types("Sell"),
        "buy": _listed(purchases, _ROOM_FOR_PURCHASES),
        "give": " or ".join(gift for gift, is_possible in gifts.items() if is_possible),
        "destroy": "an item" if legal_options(observation, "Destroy", "InventoryItem") else "",
        "send": "a token" if "Comm" in observation["ActionTargets"] else "",
    }
    options = [f"{verb} {objects}" for verb, objects in objects_by_verb.items() if objects]
    return f"You may {'; '.join(options) or 'only wait'}."


def _place(row: int, col: int, own: SimpleNamespace) -> str:
    """Return where a tile is from the agent, as in "2 north 1 east"."""
    south = row - own.row
    east = col - own.col
    words = []
    if south:
        words.append(f"{abs(south)} {'south' if south > 0 else 'north'}")
    if east:
        words.append(f"{abs(east)} {'east' if east > 0 else 'west'}")
    return " ".join(words) or "here"


def _name_of_entity(entity_id: int) -> str:
    return f"agent {entity_id}" if entity_id > 0 else f"NPC {entity_id}"


def _type_of(item: SimpleNamespace) -> str:
    return Item(item.type_id).name.lower()


def _name_of_item(item: SimpleNamespace) -> str:
    quantity = f" x{item.quantity}" if item.quantity > 1 else ""
    return f"level {item.level} {_type_of(item)}{quantity}"


def _distinct(entries: Iterable[str]) -> list[str]:
    return list(dict.fromkeys(entries))


def _listed(entries: Sequence[str], room: int, separator: str = ", ") -> str:
    """Join as many entries as fit in `room` characters, with the count of the rest."""
    text = separator.join(entries)
    num_shown = len(entries)
    while len(text) > room and num_shown > 1:
        num_shown -= 1
        text = f"{separator.join(entries[:num_shown])} and {len(entries) - num_shown} more"
    return text
