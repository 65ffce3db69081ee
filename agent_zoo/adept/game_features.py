"""adept's inputs about its game, its team, its foes and the fog. fields.py names them."""

import math

import numpy as np

from agent_zoo.adept import fields
from agent_zoo.adept.fields import WORDS
from agent_zoo.core.inputs.frame_access import is_teammate
from agent_zoo.swift import rows as r
from agent_zoo.swift.routes import MOVES
from nmmo_common.compute.device_functions import Record, as_int64, device_function
from nmmo_sim.frame import FrameArrays
from nmmo_sim.game import COL_STEP, FULL, MAP_MIDDLE, MAP_SIDE, ROW_STEP, VISION, EntityColumn, System
from nmmo_sim.games.definition import NMMO_GAMES

_SYSTEMS = len(System)
_KINGS = NMMO_GAMES.index("ProtectTheKing")
_FREEZE, _MESSAGE = int(EntityColumn.FREEZE), int(EntityColumn.MESSAGE)
_ROW_STEP, _COL_STEP = np.array(ROW_STEP), np.array(COL_STEP)


@device_function
def _gain(rows: float, cols: float, move: int) -> float:
    """On a place that is `rows` and `cols` away: from -1 to 1, the cosine of the angle to it."""
    return (rows * _ROW_STEP[move] + cols * _COL_STEP[move]) / max(math.sqrt(1.0 * rows * rows + cols * cols), 1.0)


@device_function
def _log1p(count: float) -> float:
    """By roots and a series, which round alike on a CPU and a GPU. Their logarithms do not."""
    root = math.sqrt(math.sqrt(math.sqrt(1 + count)))
    z = (root - 1) / (root + 1)
    return 16 * z * (1 + z * z * (1 / 3 + z * z * (1 / 5 + z * z * (1 / 7 + z * z / 9))))


@device_function
def _nearness(gap: float) -> float:
    return 1 / (1 + gap / 8)


@device_function
def _is_king(agent: Record, entity_id: int) -> bool:
    return agent.game == _KINGS and entity_id > 0 and (entity_id - 1) % agent.team_size == 0


@device_function
def _from_middle(row: int, col: int) -> int:
    return max(abs(row - MAP_MIDDLE), abs(col - MAP_MIDDLE))


@device_function
def describe_game(agent: Record, facts: Record, moves: np.ndarray) -> None:
    own, size = agent.state, agent.map_size or 128  # a frame that is made from nmmo's observations may not say
    facts.game[agent.game], facts.level, facts.map_size = 1, r.log_scale(agent.level), size / 128
    for system in range(_SYSTEMS):
        facts.systems[system] = not agent.systems >> system & 1 and agent.systems != 0  # those that are off
    if agent.mark:
        facts.mark[agent.mark - 1] = 1
    gap = _from_middle(own[r.ROW], own[r.COL])
    facts.depth, facts.on_centre = 1 - 2 * gap / size, gap == 0
    facts.frozen, facts.immortal, facts.is_king = own[_FREEZE] > 0, own[r.NPC_TYPE] < 0, _is_king(agent, agent.id)
    for move in range(MOVES):
        moves[move].centre = _from_middle(own[r.ROW] + _ROW_STEP[move], own[r.COL] + _COL_STEP[move]) == 0


@device_function
def _ring(row: int, col: int) -> int:
    return min(row, col, MAP_SIDE - 1 - row, MAP_SIDE - 1 - col)


@device_function
def describe_fog(agent: Record, facts: Record, moves: np.ndarray) -> None:
    row, col = as_int64(agent.state[r.ROW]), as_int64(agent.state[r.COL])
    facts.has_fog = agent.safe_side > 0
    if not agent.safe_side or 2 * _from_middle(row, col) < agent.safe_side:
        return
    strength = agent.fog[VISION]
    facts.fog_damage, facts.fog_nearness = min(max(strength, 0) / 4, 3.0), max(1 + min(strength, 0) / 8, 0.0)
    for move in range(MOVES):
        inwards = _ring(row + _ROW_STEP[move], col + _COL_STEP[move]) - _ring(row, col)
        moves[move].fog = inwards * (facts.fog_nearness + facts.fog_damage)


@device_function
def describe_team(agent: Record, frame: FrameArrays, facts: Record, moves: np.ndarray) -> None:
    """From the Communication observation: each living teammate's id, place and message."""
    own, others = agent.state, agent.heard_count - 1
    if own[_MESSAGE]:
        facts.own_word[(own[_MESSAGE] - 1) % WORDS] = 1
    if others < 1:
        return
    total_rows = total_cols = top = bottom = left = right = 0
    for index in frame.seen[agent.heard_start : agent.heard_start + agent.heard_count]:
        mate = frame.entities[index]
        if mate[r.ID] == agent.id:
            continue
        rows, cols = as_int64(mate[r.ROW] - own[r.ROW]), as_int64(mate[r.COL] - own[r.COL])
        total_rows, total_cols = total_rows + rows, total_cols + cols
        top, bottom, left, right = min(top, rows), max(bottom, rows), min(left, cols), max(right, cols)
        if _is_king(agent, mate[r.ID]):
            facts.king_distance = 1 - _nearness(max(abs(rows), abs(cols)))
            for move in range(MOVES):
                moves[move].king = _gain(rows, cols, move) * 2 * facts.king_distance
        if mate[_MESSAGE]:
            word = (mate[_MESSAGE] - 1) % WORDS
            facts.words_heard[word] += 2 / others
            for move in range(MOVES - 1):
                moves[move].speakers[word] += _gain(rows, cols, move) * 2 / others
    mean_rows, mean_cols, spread = total_rows / others, total_cols / others, max(bottom - top, right - left)
    facts.hears, facts.team_alive = 1, agent.heard_count / max(agent.team_size, 1)
    facts.team_distance = 1 - _nearness(max(abs(mean_rows), abs(mean_cols)))
    facts.team_spread, facts.team_gathered = 1 - _nearness(spread), spread <= VISION
    for move in range(MOVES):
        moves[move].team = _gain(mean_rows, mean_cols, move) * 2 * facts.team_distance


@device_function
def describe_view(agent: Record, frame: FrameArrays, facts: Record, moves: np.ndarray) -> None:
    own, mates, foes, weakest, least_health = agent.state, 0.0, 0.0, -1, np.inf
    for index in frame.seen[agent.seen_start : agent.seen_start + agent.seen_count]:
        other = frame.entities[index]
        if other[r.ID] == agent.id:
            continue
        rows, cols = as_int64(other[r.ROW] - own[r.ROW]), as_int64(other[r.COL] - own[r.COL])
        gap, is_mate = max(abs(rows), abs(cols)), is_teammate(agent, other[r.ID])
        is_foe, is_king = other[r.NPC_TYPE] == 0 and not is_mate, _is_king(agent, other[r.ID]) and not is_mate
        weight = 0.5 - gap / 18
        mates, foes = mates + is_mate * weight, foes + is_foe * weight
        facts.mates_hurt += is_mate * (other[r.DAMAGE] > 0) * weight
        facts.npcs_near += (other[r.ID] < 0) * weight
        if is_king:
            facts.foe_king_near = 2 * weight
        if is_foe:
            facts.foes_in_reach += 0.25 * (gap <= r.REACH)
            facts.nearest_foe = max(facts.nearest_foe, 2 * weight)
            if other[r.HEALTH] + 10 * gap < least_health:
                weakest, least_health = index, other[r.HEALTH] + 10.0 * gap
        for move in range(MOVES - 1):
            gain, each = _gain(rows, cols, move), moves[move]
            each.mates, each.foes = each.mates + is_mate * weight * gain, each.foes + is_foe * weight * gain
            each.npcs, each.foe_king = each.npcs + (other[r.ID] < 0) * weight * gain, each.foe_king + is_king * gain
            if rows == _ROW_STEP[move] and cols == _COL_STEP[move]:
                each.occupied = 1
    # Crowds count by their logarithm, which keeps every number small.
    facts.mates_near, facts.foes_near = _log1p(mates), _log1p(foes)
    facts.odds, facts.foes_in_reach = (mates - foes) / (mates + foes + 1), _log1p(1.0 * facts.foes_in_reach)
    facts.mates_hurt, facts.npcs_near = _log1p(1.0 * facts.mates_hurt), _log1p(1.0 * facts.npcs_near)
    for move in range(MOVES - 1):
        each = moves[move]
        each.mates, each.foes = each.mates / math.sqrt(1 + mates), each.foes / math.sqrt(1 + foes)
        each.npcs = min(max(each.npcs, -3.0), 3.0)
    if weakest >= 0:
        prey = frame.entities[weakest]
        facts.weakest_foe = 1 - min(prey[r.HEALTH] / FULL, 1.0)
        for move in range(MOVES):
            moves[move].weakest_foe = _gain(prey[r.ROW] - own[r.ROW], prey[r.COL] - own[r.COL], move)


@device_function
def describe_side(agent: Record, other: np.ndarray, row: np.ndarray) -> None:
    """Of an entity that it can point at."""
    row[fields.TEAMMATE], row[fields.KING] = is_teammate(agent, other[r.ID]), _is_king(agent, other[r.ID])
    row[fields.TEAM_ON_IT] = other[r.ATTACKER] != agent.id and is_teammate(agent, other[r.ATTACKER])
    row[fields.ON_CENTRE] = _from_middle(other[r.ROW], other[r.COL]) == 0
    row[fields.OWN_KING] = agent.game == _KINGS and other[r.ID] == agent.leader
