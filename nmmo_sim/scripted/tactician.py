"""A scripted player for every game. It has no memory, and reads only what its agent is shown.

It eats and drinks, keeps ahead of the fog, makes for its game's goal, and strikes the weakest foe in reach.
"""

import numpy as np

from nmmo_sim.actions import TOKEN, Head
from nmmo_sim.frame import Frame, expand_spans
from nmmo_sim.game import EXP_COLUMN, MAP_MIDDLE, VIEW_SIDE, VISION, EntityColumn, ItemColumn, NpcType, Skill
from nmmo_sim.games.definition import NMMO_GAMES
from nmmo_sim.padded import fog_in_view
from nmmo_sim.scripted.steering import DO_NOTHING, forage, pick, pull_towards

_ID, _PLACE, _HEALTH = EntityColumn.ID, [EntityColumn.ROW, EntityColumn.COL], EntityColumn.HEALTH
_PRACTICE = [EXP_COLUMN[skill] for skill in (Skill.MELEE, Skill.RANGE, Skill.MAGE)]
_FOG_MARGIN = 4  # tiles
_MARCH_FROM = 200  # the tick from which teams in a battle close in, a tile every ten ticks
_FIT = 60  # the health at which it seeks a fight


def _plays(frame: Frame, *games: str) -> np.ndarray:
    return np.isin(frame.agents["game"], [NMMO_GAMES.index(game) for game in games])


def _best_of_each(agent: np.ndarray, merit: np.ndarray) -> np.ndarray:
    """Indices of the row with the most merit, for each agent that has any rows."""
    order = np.lexsort((-merit, agent))
    return order[np.unique(agent[order], return_index=True)[1]]


def _goals(frame: Frame) -> tuple[np.ndarray, np.ndarray]:
    """For each agent a tile [agents, 2], and how strongly it is drawn there."""
    agents, count = frame.agents, len(frame)
    places, goals = agents["state"][:, _PLACE], np.full((count, 2), MAP_MIDDLE)
    from_middle = abs(places - MAP_MIDDLE).max(axis=1)
    closing_in = agents["map_size"] // 2 - (agents["tick"] - _MARCH_FROM) // 10
    pull = 1.0 * _plays(frame, "RacetoCenter", "KingoftheHill", "CommTogether", "RadioRaid")
    pull[_plays(frame, "TeamBattle", "ProtectTheKing") & (from_middle > np.maximum(closing_in, 5))] = 1

    agent, _, heard = frame.heard()
    ids, theirs, messages = heard[:, 0], heard[:, 1:3], heard[:, 3]
    gathers = _plays(frame, "CommTogether")[agent]
    for axis in range(2):
        totals = np.bincount(agent[gathers], theirs[gathers, axis], count)
        np.copyto(goals[:, axis], totals // np.maximum(agents["heard_count"], 1), "unsafe", where=totals > 0)
    guards = _plays(frame, "ProtectTheKing")[agent] & (ids == agents["leader"][agent]) & (ids != agents["id"][agent])
    guards &= abs(theirs - places[agent]).max(axis=1) > 4
    goals[agent[guards]], pull[agent[guards]] = theirs[guards], 1
    # A token counts the NPCs in its sender's view.
    calls = np.flatnonzero(_plays(frame, "RadioRaid")[agent] & (messages > 1))
    calls = calls[_best_of_each(agent[calls], 4 * messages[calls] - abs(theirs - places[agent])[calls].sum(axis=1))]
    goals[agent[calls]] = theirs[calls]

    fogged = (agents["safe_side"] > 0) & (fog_in_view(agents)[:, VIEW_SIDE**2 // 2] > -_FOG_MARGIN)
    goals[fogged], pull[fogged] = MAP_MIDDLE, 2
    return goals, pull


def _use_an_item(frame: Frame, usable: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    agent, option, index = expand_spans(frame.agents["inventory_start"], frame.agents["inventory_count"])
    items, state = frame.items[index], frame.agents["state"][agent]
    wanted = (items[:, ItemColumn.HEALTH_RESTORE] == 0) | (state[:, _HEALTH] < _FIT)
    wanted &= (items[:, ItemColumn.RESOURCE_RESTORE] == 0) | (
        state[:, EntityColumn.FOOD : EntityColumn.WATER + 1].min(1) < 30
    )
    usable[agent, option] &= wanted & (items[:, ItemColumn.EQUIPPED] == 0)
    usable[:, -1] = False
    return pick(usable, rng)


def tactician(frame: Frame, rng: np.random.Generator) -> np.ndarray:
    agents, legal, count = frame.agents, frame.legal(), len(frame)
    actions = np.tile(np.append(DO_NOTHING, 0).astype(np.int32), (count, 1))
    agent, option, others = frame.in_view()
    ids, kinds, own = others[:, _ID], others[:, EntityColumn.NPC_TYPE], agents["state"][agent]
    is_foe = (kinds == NpcType.PLAYER) & (
        (ids < agents["leader"][agent]) | (ids >= (agents["leader"] + agents["team_size"])[agent])
    )
    raids = _plays(frame, "RadioRaid")[agent]
    is_threat = (ids < 0) & ((kinds == NpcType.AGGRESSIVE) | (own[:, EntityColumn.ATTACKER_ID] == ids))
    is_prey = np.where(raids, ids < 0, is_foe)
    is_king = _plays(frame, "ProtectTheKing")[agent] & is_foe & ((ids - 1) % agents["team_size"][agent] == 0)

    targets = np.flatnonzero(
        (is_prey | is_threat | (kinds == NpcType.PASSIVE)) & legal[Head.ATTACK_TARGET][agent, option]
    )
    merit = 1000.0 * is_king + 500 * (is_prey | is_threat) - others[:, _HEALTH]
    targets = targets[_best_of_each(agent[targets], merit[targets])]
    actions[agent[targets], Head.ATTACK_TARGET] = option[targets]
    actions[agent[targets], Head.ATTACK_STYLE] = (others[targets][:, _PRACTICE].argmax(axis=1) - 1) % 3
    actions[:, Head.USE_ITEM] = _use_an_item(frame, legal[Head.USE_ITEM], rng)
    actions[:, TOKEN] = np.bincount(agent[ids < 0], minlength=count)

    goals, pull = _goals(frame)
    appeal = pull[:, None, None] * pull_towards(frame, *goals.T)
    row, col = (others[:, _PLACE] - own[:, _PLACE] + VISION).T
    fights = _plays(frame, "TeamBattle", "ProtectTheKing", "Sandwich", "RadioRaid")
    fights &= ~(_plays(frame, "ProtectTheKing") & (agents["id"] == agents["leader"]))
    hunted = is_prey & fights[agent] & (own[:, _HEALTH] >= _FIT) & (pull[agent] < 2)
    for rows, cols in ((-2, 0), (2, 0), (0, -2), (0, 2)):  # within reach, and not in its way
        near = (row[hunted] + rows).clip(0, VIEW_SIDE - 1), (col[hunted] + cols).clip(0, VIEW_SIDE - 1)
        appeal[agent[hunted], *near] += 30
    free = np.ones(appeal.shape, bool)
    in_the_way = _plays(frame, *NMMO_GAMES[NMMO_GAMES.index("RacetoCenter") :])[agent]
    free[agent[in_the_way], row[in_the_way], col[in_the_way]] = False
    actions[:, Head.MOVE] = forage(frame, appeal, rng, free)
    return actions
