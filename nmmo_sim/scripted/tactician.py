"""The tactician: a scripted player for every game. It has no memory, and reads only what its agent is shown.

It eats and drinks, keeps ahead of the fog, makes for its game's goal, and strikes the weakest foe in reach.
"""

from typing import NamedTuple

import numpy as np

from nmmo_sim.actions import TOKEN, Head
from nmmo_sim.frame import Frame
from nmmo_sim.game import (
    COMBAT_SKILLS,
    EXP_COLUMN,
    MAP_MIDDLE,
    VIEW_SIDE,
    VIEW_TILES,
    VISION,
    EntityColumn,
    ItemColumn,
    NpcType,
)
from nmmo_sim.games.definition import NMMO_GAMES
from nmmo_sim.padded import fog_in_view
from nmmo_sim.scripted.steering import DO_NOTHING, carried_items, forage, pick_at_random, pull_towards

_POSITION_COLUMNS = [EntityColumn.ROW, EntityColumn.COL]
_COMBAT_EXP_COLUMNS = [EXP_COLUMN[skill] for skill in COMBAT_SKILLS]
_OWN_TILE = VIEW_TILES // 2
# These are the minigames, which come last in NMMO_GAMES. In them, no agent can step onto an occupied tile.
_GAMES_WITH_ONE_TO_A_TILE = NMMO_GAMES[NMMO_GAMES.index("RacetoCenter") :]

# How strongly an agent is drawn to its goal.
_USUAL_PULL = 1.0
_FLEEING_PULL = 2.0
_FOG_MARGIN = 4  # It flees a fog that is fewer tiles away than this.

# In a battle, teams keep within a square that shrinks towards the middle.
_MARCH_START_TICK = 200
_MARCH_TICKS_PER_TILE = 10
_MARCH_FINAL_RADIUS = 5
_GUARD_RADIUS = 4  # A guard stays within this many tiles of its king.
_TILES_WORTH_ONE_NPC = 4  # how much further it will walk for each NPC that a teammate reports

_FIT_HEALTH = 60  # With this much health it seeks a fight, and with less it drinks a potion.
_LOW_SUPPLY = 30  # With less food or water than this it eats a ration.

# It strikes the target whose priority, less its health, is highest.
_KING_PRIORITY = 1000.0
_ENEMY_PRIORITY = 500.0
_PREY_APPEAL = 30
_STRIKING_OFFSETS = ((-2, 0), (2, 0), (0, -2), (0, 2))  # These tiles are within reach of the prey, and not in its way.


class _Sightings(NamedTuple):
    """Every sighting of an entity by an agent, and what the entity is to that agent. Each array has a row for each."""

    agent: np.ndarray  # the index of the agent that sees
    option: np.ndarray  # the option that points at the entity
    entity: np.ndarray  # the entity's row
    own: np.ndarray  # the agent's own row
    is_npc: np.ndarray
    is_prey: np.ndarray  # what the agent hunts: NPCs in a raid, and otherwise the agents of other teams
    is_threat: np.ndarray  # an NPC that is aggressive, or has attacked the agent
    is_king: np.ndarray  # of another team


def tactician(frame: Frame, rng: np.random.Generator) -> np.ndarray:
    """Return the tactician's action for each of a frame's agents, with its token: [agents, heads + 1]."""
    actions = np.tile(np.append(DO_NOTHING, 0).astype(np.int32), (len(frame), 1))
    legal = frame.legal()
    seen = _look_around(frame)

    targets = _choose_targets(seen, legal[Head.ATTACK_TARGET])
    attackers = seen.agent[targets]
    actions[attackers, Head.ATTACK_TARGET] = seen.option[targets]
    actions[attackers, Head.ATTACK_STYLE] = _style_against(seen.entity[targets])
    actions[:, Head.USE_ITEM] = _choose_item(frame, legal[Head.USE_ITEM], rng)
    actions[:, TOKEN] = np.bincount(seen.agent[seen.is_npc], minlength=len(frame))  # how many NPCs it sees
    actions[:, Head.MOVE] = _choose_move(frame, seen, rng)
    return actions


def _plays(frame: Frame, *games: str) -> np.ndarray:
    """Return whether each agent is in one of some games, which are named by nmmo's classes."""
    return np.isin(frame.agents["game"], [NMMO_GAMES.index(game) for game in games])


def _best_row_of_each_agent(agent: np.ndarray, merit: np.ndarray) -> np.ndarray:
    """Return the index of the row with the most merit, for each agent that has any rows."""
    order = np.lexsort((-merit, agent))
    _, first_of_each = np.unique(agent[order], return_index=True)
    return order[first_of_each]


def _look_around(frame: Frame) -> _Sightings:
    agent, option, entity = frame.in_view()
    own = frame.agents["state"][agent]
    leader = frame.agents["leader"][agent]
    team_size = frame.agents["team_size"][agent]
    ids = entity[:, EntityColumn.ID]
    npc_type = entity[:, EntityColumn.NPC_TYPE]

    is_npc = ids < 0
    is_teammate = (leader <= ids) & (ids < leader + team_size)
    is_foe = (npc_type == NpcType.PLAYER) & ~is_teammate
    is_leader = (ids - 1) % team_size == 0
    is_hostile = (npc_type == NpcType.AGGRESSIVE) | (own[:, EntityColumn.ATTACKER_ID] == ids)
    return _Sightings(
        agent=agent,
        option=option,
        entity=entity,
        own=own,
        is_npc=is_npc,
        is_prey=np.where(_plays(frame, "RadioRaid")[agent], is_npc, is_foe),
        is_threat=is_npc & is_hostile,
        is_king=_plays(frame, "ProtectTheKing")[agent] & is_foe & is_leader,
    )


def _choose_targets(seen: _Sightings, attackable: np.ndarray) -> np.ndarray:
    """Return the sightings to attack, one at most for each agent: a king, or else an enemy, or else a passive NPC."""
    is_enemy = seen.is_prey | seen.is_threat
    is_passive = seen.entity[:, EntityColumn.NPC_TYPE] == NpcType.PASSIVE
    candidates = np.flatnonzero((is_enemy | is_passive) & attackable[seen.agent, seen.option])

    priority = np.where(seen.is_king, _KING_PRIORITY, 0.0) + np.where(is_enemy, _ENEMY_PRIORITY, 0.0)
    merit = priority - seen.entity[:, EntityColumn.HEALTH]
    return candidates[_best_row_of_each_agent(seen.agent[candidates], merit[candidates])]


def _style_against(victims: np.ndarray) -> np.ndarray:
    """Return the style that each victim is weak to, which is the one before the style it has practised most."""
    main_style = victims[:, _COMBAT_EXP_COLUMNS].argmax(axis=1)
    return (main_style - 1) % len(COMBAT_SKILLS)


def _choose_item(frame: Frame, usable: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Return the item that each agent uses: any that is not equipped, but a potion or a ration only when in need."""
    agent, option, items = carried_items(frame)
    own = frame.agents["state"][agent]
    is_potion = items[:, ItemColumn.HEALTH_RESTORE] != 0
    is_ration = items[:, ItemColumn.RESOURCE_RESTORE] != 0
    is_hurt = own[:, EntityColumn.HEALTH] < _FIT_HEALTH
    is_running_low = np.minimum(own[:, EntityColumn.FOOD], own[:, EntityColumn.WATER]) < _LOW_SUPPLY

    is_wasted = (is_potion & ~is_hurt) | (is_ration & ~is_running_low)
    usable[agent, option] &= ~is_wasted & (items[:, ItemColumn.EQUIPPED] == 0)
    usable[:, -1] = False  # It does nothing only if nothing else is open.
    return pick_at_random(usable, rng)


def _choose_move(frame: Frame, seen: _Sightings, rng: np.random.Generator) -> np.ndarray:
    """Return each agent's move: towards its goal, or to a tile from which it can strike its prey."""
    goals, pull = _choose_goals(frame)
    appeal = pull[:, None, None] * pull_towards(frame, goals[:, 0], goals[:, 1])
    row, col = (seen.entity[:, _POSITION_COLUMNS] - seen.own[:, _POSITION_COLUMNS] + VISION).T

    is_king = _plays(frame, "ProtectTheKing") & (frame.agents["id"] == frame.agents["leader"])
    is_fighter = _plays(frame, "TeamBattle", "ProtectTheKing", "Sandwich", "RadioRaid") & ~is_king
    is_fit = frame.agents["state"][:, EntityColumn.HEALTH] >= _FIT_HEALTH
    is_hunting = is_fighter & is_fit & (pull < _FLEEING_PULL)
    hunted = seen.is_prey & is_hunting[seen.agent]
    for row_offset, col_offset in _STRIKING_OFFSETS:
        striking_row = (row[hunted] + row_offset).clip(0, VIEW_SIDE - 1)
        striking_col = (col[hunted] + col_offset).clip(0, VIEW_SIDE - 1)
        appeal[seen.agent[hunted], striking_row, striking_col] += _PREY_APPEAL

    is_free = np.ones(appeal.shape, bool)
    in_the_way = _plays(frame, *_GAMES_WITH_ONE_TO_A_TILE)[seen.agent]
    is_free[seen.agent[in_the_way], row[in_the_way], col[in_the_way]] = False
    return forage(frame, appeal, rng, is_free)


def _choose_goals(frame: Frame) -> tuple[np.ndarray, np.ndarray]:
    """Return the tile that each agent makes for, [agents, 2], and how strongly it is drawn there, [agents]."""
    agents = frame.agents
    goals = np.full((len(frame), 2), MAP_MIDDLE)
    pull = np.zeros(len(frame))
    pull[_plays(frame, "RacetoCenter", "KingoftheHill", "CommTogether", "RadioRaid")] = _USUAL_PULL

    tiles_marched = (agents["tick"] - _MARCH_START_TICK) // _MARCH_TICKS_PER_TILE
    march_radius = np.maximum(agents["map_size"] // 2 - tiles_marched, _MARCH_FINAL_RADIUS)
    from_middle = abs(agents["state"][:, _POSITION_COLUMNS] - MAP_MIDDLE).max(axis=1)
    pull[_plays(frame, "TeamBattle", "ProtectTheKing") & (from_middle > march_radius)] = _USUAL_PULL

    _follow_teammates(frame, goals, pull)

    # Fleeing the fog comes before all else.
    has_fog = agents["safe_side"] > 0
    is_fog_near = has_fog & (fog_in_view(agents)[:, _OWN_TILE] > -_FOG_MARGIN)
    goals[is_fog_near] = MAP_MIDDLE
    pull[is_fog_near] = _FLEEING_PULL
    return goals, pull


def _follow_teammates(frame: Frame, goals: np.ndarray, pull: np.ndarray) -> None:
    """Change `goals` and `pull` in the three games where what an agent hears of its team tells it where to go."""
    agents = frame.agents
    agent, _, heard = frame.heard()
    ids = heard[:, 0]
    positions = heard[:, 1:3]
    tokens = heard[:, 3]
    distances = abs(positions - agents["state"][:, _POSITION_COLUMNS][agent])  # in rows and in columns

    # A team that must gather makes for the mean of its members' positions.
    gathers = _plays(frame, "CommTogether")[agent]
    for axis in range(2):
        totals = np.bincount(agent[gathers], weights=positions[gathers, axis], minlength=len(frame))
        means = totals // np.maximum(agents["heard_count"], 1)
        has_heard = totals > 0
        goals[has_heard, axis] = means[has_heard]

    # A guard that has strayed goes back to its king.
    is_own_king = (ids == agents["leader"][agent]) & (ids != agents["id"][agent])
    has_strayed = _plays(frame, "ProtectTheKing")[agent] & is_own_king & (distances.max(axis=1) > _GUARD_RADIUS)
    goals[agent[has_strayed]] = positions[has_strayed]
    pull[agent[has_strayed]] = _USUAL_PULL

    # A raider goes to the teammate that reports the most NPCs for the distance. A token counts its sender's NPCs.
    calls = np.flatnonzero(_plays(frame, "RadioRaid")[agent] & (tokens > 1))
    merit = _TILES_WORTH_ONE_NPC * tokens[calls] - distances[calls].sum(axis=1)
    answered = calls[_best_row_of_each_agent(agent[calls], merit)]
    goals[agent[answered]] = positions[answered]
