"""The most of anything that a team can do or have in one episode, by the rules of a game that draws tasks.

Each limit is safe: no play exceeds it. Many are far above what play reaches, since they assume that the team acts on
every tick with the best of luck, and that all the other agents help it.
"""

from typing import NamedTuple

from nmmo_sim.game import COMBAT_SKILLS, ITEM_GROUPS, SKILL_OF_ITEM, Event, Item, Skill, System
from nmmo_sim.games.setups import Setup

_INT16_MAX = 2**15 - 1  # Gold, experience and a stack of ammunition stop here.
_MAX_ITEMS_HARVESTED = 3  # on one tick: a fish, a crop, and the weapon that may come with the crop
_NPC_DROPS = ITEM_GROUPS["armor"] + ITEM_GROUPS["tool"]  # All other items are harvested.

# The items to which each kind of event can happen. Any item can be listed or bought.
_ITEMS_OF_EVENT = {
    Event.HARVEST_ITEM: [item for item in Item if item not in _NPC_DROPS],
    Event.CONSUME_ITEM: ITEM_GROUPS["consumable"],
    Event.FIRE_AMMO: ITEM_GROUPS["ammo"],
    Event.EQUIP_ITEM: [item for item in Item if item not in ITEM_GROUPS["consumable"]],
}
_EVENTS_OF_USE = (Event.CONSUME_ITEM, Event.FIRE_AMMO, Event.EQUIP_ITEM)  # These take skill as high as the item.


class Limit(NamedTuple):
    """The most that there can be of something, and why there can be no more. `min` gives the tighter of two."""

    most: float
    reason: str

    def times(self, factor: float) -> "Limit":
        return Limit(self.most * factor, self.reason)


UNLIMITED = Limit(float("inf"), "")


def nothing_if(condition: object, reason: str) -> Limit:
    """Return a limit of 0 if a condition holds, and otherwise no limit."""
    return Limit(0, reason) if condition else UNLIMITED


class GameLimits:
    """The limits of one team in a game. In a game without teams, that is one agent.

    Attributes:
        rules: The value of every rule.
        team_size: The agents in a team.
        num_teams: How many teams there are.
        ticks: The length of an episode.
    """

    def __init__(self, setup: Setup) -> None:
        self._systems = setup.systems
        self.rules = setup.rules
        self.team_size = setup.team_size
        self.num_teams = setup.num_teams
        self.ticks: int = setup.rules["HORIZON"]

    def needing(self, *systems: System) -> Limit:
        """Return a limit of 0 if any of the systems is off, and otherwise no limit."""
        missing = [system.switch for system in systems if system not in self._systems]
        return nothing_if(missing, f"{' and '.join(missing)} is off")

    def per_member(self, count: float, reason: str) -> Limit:
        """Return the limit of a team whose members each have at most `count`."""
        if self.team_size > 1:
            reason += f", and a team has {self.team_size} agents"
        return Limit(self.team_size * count, reason)

    @property
    def once_a_tick(self) -> Limit:
        return self.per_member(self.ticks, f"an agent can do that once a tick, for {self.ticks:,} ticks")

    def steps(self, room: int, reason: str) -> Limit:
        """Return how far the members can walk in all, where the map leaves each `room` tiles."""
        return min(self.per_member(room, reason), self.per_member(self.ticks, f"an episode has {self.ticks:,} ticks"))

    # Skills

    @property
    def first_level(self) -> int:
        return self.rules["PROGRESSION_BASE_LEVEL"] if System.PROGRESSION in self._systems else 0

    def experience(self, skill: Skill) -> Limit:
        """Return one agent's most experience in a skill."""
        if skill in COMBAT_SKILLS:
            system, kind = System.COMBAT, "COMBAT"
        elif skill in (Skill.FISHING, Skill.HERBALISM):
            system, kind = System.PROFESSION, "CONSUMABLE"
        else:
            system, kind = System.PROFESSION, "AMMUNITION"
        per_tick = self.rules[f"PROGRESSION_{kind}_XP_SCALE"]
        return min(
            self.needing(System.PROGRESSION, system),
            Limit(per_tick * self.ticks, f"{skill.name.title()} gains {per_tick} a tick, for {self.ticks:,} ticks"),
            Limit(_INT16_MAX, f"experience stops at {_INT16_MAX:,}"),
        )

    def skill_level(self, *skills: Skill) -> Limit:
        """Return one agent's highest level in any of some skills."""
        experience = max(self.experience(skill) for skill in skills)
        earned = sum(threshold <= experience.most for threshold in self.rules["PROGRESSION_EXP_THRESHOLD"])
        level = max(earned, self.first_level)
        return min(self.needing(System.PROGRESSION), Limit(level, f"one agent's skill stops at level {level}"))

    # Combat

    @property
    def _npcs(self) -> Limit:
        """How many NPCs spawn in an episode."""
        rounds = 1 + self.ticks if self.rules["NPC_DEFAULT_REFILL_DEAD_NPCS"] else 1
        count = rounds * min(self.rules["NPC_N"], self.rules["NPC_SPAWN_ATTEMPTS"])
        return min(self.needing(System.NPC), Limit(count, f"at most {count:,} NPCs spawn"))

    @property
    def _npc_gold(self) -> int:
        """The most gold that an NPC spawns with, which is also its level before PROGRESSION_LEVEL_MAX caps that."""
        if System.PROGRESSION not in self._systems:
            return 0
        # An NPC's level rises with its depth, and the deepest tile is one short of the middle.
        size = self.rules["MAP_CENTER"]
        danger = 2 * (size // 2 - 1) / size
        return int(danger * (self.rules["NPC_LEVEL_MAX"] - self.rules["NPC_LEVEL_MIN"]) + self.rules["NPC_LEVEL_MIN"])

    @property
    def _npc_level(self) -> int:
        return min(self._npc_gold, self.rules["PROGRESSION_LEVEL_MAX"])

    @property
    def _hits_on_agents(self) -> Limit:
        ticks = max(self.ticks + 1 - max(self.rules["COMBAT_SPAWN_IMMUNITY"], 1), 0)
        return min(
            self.needing(System.COMBAT),
            nothing_if(self.rules["PLAYER_N"] == 1, "there is no other agent"),
            self.per_member(ticks, f"an agent can attack once a tick, and other agents on {ticks:,} ticks"),
        )

    def npc_kills(self, level: float = 0) -> Limit:
        too_high = nothing_if(level > self._npc_level, f"the strongest NPC has level {self._npc_level}")
        return min(self._npcs, self.once_a_tick, too_high)

    def agent_kills(self, level: float = 0) -> Limit:
        """Return the most agents that a team can kill. Its own members count, as in nmmo."""
        others = self.rules["PLAYER_N"] - 1
        top_level = self.skill_level(*COMBAT_SKILLS)
        return min(
            Limit(others, f"there are {others} other agents, and none comes back"),
            self._hits_on_agents,
            self.mortality,
            nothing_if(level > top_level.most, top_level.reason),
        )

    @property
    def mortality(self) -> Limit:
        return nothing_if(self.rules["IMMORTAL"], "agents are immortal")

    @property
    def _kills(self) -> Limit:
        return min(self.once_a_tick, _sum_of(self.npc_kills(), self.agent_kills()))

    @property
    def hits(self) -> Limit:
        return self.once_a_tick if self._npcs.most else self._hits_on_agents

    # Items

    def item_source(self, item: Item, level: float) -> Limit:
        """Return a limit of 0 if no item of this type and at least this level ever appears, and otherwise no limit."""
        if item in _NPC_DROPS:
            system = System.EQUIPMENT if item in ITEM_GROUPS["armor"] else System.PROFESSION
            source = min(self.needing(system), nothing_if(not self._npcs.most, "only NPCs drop it, and none spawns"))
            top_level = self._npc_level
            why = f"NPCs drop it, and the strongest has level {top_level}"
        else:
            source = self.needing(System.PROFESSION)
            if item in ITEM_GROUPS["weapon"]:
                never_drops = nothing_if(not self.rules["WEAPON_DROP_PROB"], "WEAPON_DROP_PROB is 0")
                source = min(source, self.needing(System.EQUIPMENT), never_drops)
            # A harvest is a level above the tool, which comes from an NPC.
            top_level = min(self._npc_level + 1, self.rules["PROGRESSION_LEVEL_MAX"]) if self._npcs.most else 1
            why = f"the highest level of a harvest is {top_level}"
        return min(source, nothing_if(level > top_level, why))

    def item_for(self, event: Event, item: Item, level: float) -> Limit:
        """Return a limit of 0 if an event can never happen to such an item, and otherwise no limit."""
        if item not in _ITEMS_OF_EVENT.get(event, Item):
            predicate = event.name.title().replace("_", "")
            return Limit(0, f"{predicate} never happens to a {item.name.title()}")
        source = self.item_source(item, level)
        if event not in _EVENTS_OF_USE:
            return source
        skill = self.skill_level(SKILL_OF_ITEM[item]) if item in SKILL_OF_ITEM else self.skill_level(*Skill)
        return min(source, nothing_if(level > skill.most, skill.reason))

    def stack(self, item: Item) -> int:
        """Return how many of an item one place of an inventory can hold. Only ammunition stacks."""
        all_harvests = self.rules["PLAYER_N"] * self.ticks
        return min(all_harvests, _INT16_MAX) if item in ITEM_GROUPS["ammo"] else 1

    def carried(self, item: Item) -> Limit:
        places = self.rules["ITEM_INVENTORY_CAPACITY"]
        if item not in ITEM_GROUPS["ammo"]:
            return self.per_member(places, f"an inventory has {places} places")
        num_agents = self.rules["PLAYER_N"]
        return Limit(num_agents * self.ticks, f"{num_agents} agents can harvest one a tick, for {self.ticks:,} ticks")

    # Gold

    @property
    def first_gold(self) -> int:
        return self.rules["EXCHANGE_BASE_GOLD"] if System.EXCHANGE in self._systems else 0

    @property
    def gold_in_world(self) -> Limit:
        total = self.rules["PLAYER_N"] * self.first_gold + self._npcs.most * self._npc_gold
        return min(self.needing(System.EXCHANGE), Limit(total, f"at most {total:,} gold comes into the world"))

    @property
    def gold_held(self) -> Limit:
        return min(self.gold_in_world, self.per_member(_INT16_MAX, f"an agent's gold stops at {_INT16_MAX:,}"))

    @property
    def gold_spent(self) -> Limit:
        """The most gold that a team can spend, which is also the most that its sales can bring."""
        price = min(self.rules["PRICE_N_OBS"], self.gold_in_world.most)
        purchases = self.events(Event.BUY_ITEM)
        return Limit(purchases.most * price, f"a price is at most {price}, and {purchases.reason}")

    @property
    def gold_earned(self) -> Limit:
        """The most that a team can get by sales and by loot. The same gold may come to it again and again."""
        loot = self._kills.most * min(self.gold_in_world.most, _INT16_MAX)
        total = self.gold_spent.most + loot
        return min(self.needing(System.EXCHANGE), Limit(total, f"sales and loot bring at most {total:,}"))

    # Events

    def events(self, event: Event) -> Limit:
        """Return how often an event can happen to a team."""
        places = self.rules["ITEM_INVENTORY_CAPACITY"]
        gifts = nothing_if(not self.rules["ITEM_ALLOW_GIFT"], "ITEM_ALLOW_GIFT is off")
        match event:
            case Event.EAT_FOOD | Event.DRINK_WATER:
                return min(self.once_a_tick, self.needing(System.RESOURCE), self.mortality)
            case Event.GO_FARTHEST:
                radius = self.rules["MAP_CENTER"] // 2
                return self.steps(radius, f"the centre is {radius} tiles from the edge")
            case Event.SEIZE_TILE:
                return Limit(0, "a game that draws its tasks has no tile to seize")
            case Event.SCORE_HIT:
                return self.hits
            case Event.FIRE_AMMO:
                return min(self.hits, self.needing(System.EQUIPMENT, System.PROFESSION))
            case Event.PLAYER_KILL:
                return self._kills
            case Event.LOOT_GOLD:
                return min(self._kills, self.needing(System.EXCHANGE))
            case Event.LOOT_ITEM:  # An NPC drops two items, and an agent a whole inventory.
                looted = _sum_of(self.npc_kills().times(2), self.agent_kills().times(places))
                return min(looted, self.needing(System.ITEM))
            case Event.HARVEST_ITEM:
                reason = f"an agent can harvest {_MAX_ITEMS_HARVESTED} items a tick, for {self.ticks:,} ticks"
                return min(self.per_member(_MAX_ITEMS_HARVESTED * self.ticks, reason), self.needing(System.PROFESSION))
            case Event.CONSUME_ITEM:
                return min(self.once_a_tick, self.needing(System.PROFESSION))
            case Event.EQUIP_ITEM | Event.DESTROY_ITEM:
                return min(self.once_a_tick, self.needing(System.ITEM))
            case Event.GIVE_ITEM:
                return min(self.once_a_tick, self.needing(System.ITEM), gifts)
            case Event.GIVE_GOLD:
                return min(self.once_a_tick, self.needing(System.EXCHANGE), gifts)
            case Event.LIST_ITEM | Event.BUY_ITEM | Event.EARN_GOLD:  # Each sale takes a listing.
                return min(self.once_a_tick, self.needing(System.EXCHANGE))
            case Event.LEVEL_UP:
                levels = sum(self.skill_level(skill).most - self.first_level for skill in Skill)
                return self.per_member(levels, f"an agent can gain {levels} levels in all its skills")
            case Event.AGENT_CULLED:
                return min(self.per_member(1, "an agent dies once"), self.mortality)


def _sum_of(first: Limit, second: Limit) -> Limit:
    return Limit(first.most + second.most, f"{first.reason}; {second.reason}")
