"""adept's features of its game, the fog, its team and its foes. fields.py names them."""

import math

import numpy as np

from agent_zoo.adept import fields
from agent_zoo.adept.fields import WORDS
from agent_zoo.core.inputs.frame_access import has_bit, is_teammate
from agent_zoo.swift.routes import MOVE_COLS, MOVE_ROWS, MOVES, WALKING_MOVES
from agent_zoo.swift.stats import ATTACKER, COL, DAMAGE, HEALTH, ID, NPC_TYPE, REACH, ROW, log_scale
from nmmo_common.compute.device_functions import Record, as_int64, device_function
from nmmo_sim.frame import FrameArrays
from nmmo_sim.game import FULL, MAP_MIDDLE, MAP_SIDE, VISION, EntityColumn, NpcType, System
from nmmo_sim.games.definition import NMMO_GAMES

DEFAULT_MAP_SIZE = 128
_NUM_SYSTEMS = len(System)
_GAME_OF_KINGS = NMMO_GAMES.index("ProtectTheKing")
_NOBODY = -1
_HEALTH_PER_TILE = 10  # When choosing the weakest foe, each tile of distance counts as so much health.


@device_function
def map_size_of(agent: Record) -> int:
    """Return the side of the playable map. A frame that was made from nmmo's observations may not say."""
    return agent.map_size or DEFAULT_MAP_SIZE


@device_function
def _gain(rows: float, cols: float, move: int) -> float:
    """Return how much a move gains on a point so many rows and columns away: the cosine of the angle between them."""
    length = math.sqrt(1.0 * rows * rows + cols * cols)
    return (rows * MOVE_ROWS[move] + cols * MOVE_COLS[move]) / max(length, 1.0)


@device_function
def _log1p(count: float) -> float:
    """Return log(1 + count) by roots and a series, which round alike on a CPU and a GPU. Their logarithms do not.

    With r the eighth root of 1 + count and z = (r - 1) / (r + 1), the logarithm is 16 * artanh(z).
    """
    root = math.sqrt(math.sqrt(math.sqrt(1 + count)))
    z = (root - 1) / (root + 1)
    return 16 * z * (1 + z * z * (1 / 3 + z * z * (1 / 5 + z * z * (1 / 7 + z * z / 9))))


@device_function
def _farness(tiles: float) -> float:
    """Squash a distance into the range from 0 to 1. Eight tiles give a half."""
    return 1 - 1 / (1 + tiles / 8)


@device_function
def _is_king(agent: Record, entity_id: int) -> bool:
    """Return whether the entity is the first member of its team, in the game where that makes it a king."""
    return agent.game == _GAME_OF_KINGS and entity_id > 0 and (entity_id - 1) % agent.team_size == 0


@device_function
def is_foe(agent: Record, other: np.ndarray) -> bool:
    """Return whether an entity is an agent of another team that can be hurt."""
    return other[NPC_TYPE] == NpcType.PLAYER.value and not is_teammate(agent, other[ID])


@device_function
def _from_middle(row: int, col: int) -> int:
    return max(abs(row - MAP_MIDDLE), abs(col - MAP_MIDDLE))


@device_function
def _from_edge(row: int, col: int) -> int:
    return min(row, col, MAP_SIDE - 1 - row, MAP_SIDE - 1 - col)


@device_function
def _word_of(message: int) -> int:
    """Return the word that a message is heard as. A message is a token plus 1, and 0 is silence."""
    return (message - 1) % WORDS


@device_function
def describe_game(agent: Record, facts: Record, moves: np.ndarray) -> None:
    """Write which game the agent is in, and where and what it is in that game."""
    own = agent.state
    map_size = map_size_of(agent)
    facts.game[agent.game] = 1
    facts.level = log_scale(agent.level)
    facts.map_size = map_size / DEFAULT_MAP_SIZE
    if agent.systems:  # Otherwise the frame does not say which are on.
        for system in range(_NUM_SYSTEMS):
            facts.systems[system] = not has_bit(agent.systems, system)
    if agent.mark:
        facts.mark[agent.mark - 1] = 1

    gap = _from_middle(own[ROW], own[COL])
    facts.depth = 1 - 2 * gap / map_size
    facts.on_centre = gap == 0
    facts.frozen = own[EntityColumn.FREEZE.value] > 0
    facts.immortal = own[NPC_TYPE] < NpcType.PLAYER.value
    facts.is_king = _is_king(agent, agent.id)
    for move in range(MOVES):
        moves[move].centre = _from_middle(own[ROW] + MOVE_ROWS[move], own[COL] + MOVE_COLS[move]) == 0


@device_function
def describe_fog(agent: Record, facts: Record, moves: np.ndarray) -> None:
    """Write how much the fog threatens the agent, and which moves lead away from it."""
    row = as_int64(agent.state[ROW])
    col = as_int64(agent.state[COL])
    facts.has_fog = agent.safe_side > 0
    is_in_safe_square = 2 * _from_middle(row, col) < agent.safe_side
    if not agent.safe_side or is_in_safe_square:
        return

    strength = agent.fog[VISION]  # On the agent's own tile. It is negative until the fog gets there.
    facts.fog_damage = min(max(strength, 0) / 4, 3.0)
    facts.fog_nearness = max(1 + min(strength, 0) / 8, 0.0)
    for move in range(MOVES):
        inwards = _from_edge(row + MOVE_ROWS[move], col + MOVE_COLS[move]) - _from_edge(row, col)
        moves[move].fog = inwards * (facts.fog_nearness + facts.fog_damage)


@device_function
def describe_team(agent: Record, frame: FrameArrays, facts: Record, moves: np.ndarray) -> None:
    """Write what the Communication observation tells: each living teammate's id, position and message."""
    own = agent.state
    if own[EntityColumn.MESSAGE.value]:
        facts.own_word[_word_of(own[EntityColumn.MESSAGE.value])] = 1
    num_mates = agent.heard_count - 1
    if num_mates < 1:
        return

    total_rows = total_cols = 0
    top = bottom = left = right = 0  # The box around the team, relative to the agent.
    for index in frame.seen[agent.heard_start : agent.heard_start + agent.heard_count]:
        mate = frame.entities[index]
        if mate[ID] == agent.id:
            continue
        rows = as_int64(mate[ROW] - own[ROW])
        cols = as_int64(mate[COL] - own[COL])
        total_rows += rows
        total_cols += cols
        top = min(top, rows)
        bottom = max(bottom, rows)
        left = min(left, cols)
        right = max(right, cols)

        if _is_king(agent, mate[ID]):
            facts.king_distance = _farness(max(abs(rows), abs(cols)))
            for move in range(MOVES):
                moves[move].king = _gain(rows, cols, move) * 2 * facts.king_distance
        if mate[EntityColumn.MESSAGE.value]:
            word = _word_of(mate[EntityColumn.MESSAGE.value])
            facts.words_heard[word] += 2 / num_mates
            for move in range(WALKING_MOVES):
                moves[move].speakers[word] += _gain(rows, cols, move) * 2 / num_mates

    mean_rows = total_rows / num_mates
    mean_cols = total_cols / num_mates
    spread = max(bottom - top, right - left)
    facts.hears = 1
    facts.team_alive = agent.heard_count / max(agent.team_size, 1)
    facts.team_distance = _farness(max(abs(mean_rows), abs(mean_cols)))
    facts.team_spread = _farness(spread)
    facts.team_gathered = spread <= VISION
    for move in range(MOVES):
        moves[move].team = _gain(mean_rows, mean_cols, move) * 2 * facts.team_distance


@device_function
def describe_view(agent: Record, frame: FrameArrays, facts: Record, moves: np.ndarray) -> None:
    """Write how many teammates, foes and NPCs are in view, and which moves lead towards each."""
    own = agent.state
    mates = 0.0
    foes = 0.0
    weakest = _NOBODY
    min_health = np.inf
    for index in frame.seen[agent.seen_start : agent.seen_start + agent.seen_count]:
        other = frame.entities[index]
        if other[ID] == agent.id:
            continue
        rows = as_int64(other[ROW] - own[ROW])
        cols = as_int64(other[COL] - own[COL])
        gap = max(abs(rows), abs(cols))
        weight = 0.5 - gap / 18  # The near count more.
        is_npc = other[ID] < 0
        is_mate = is_teammate(agent, other[ID])
        is_enemy = is_foe(agent, other)
        is_foe_king = _is_king(agent, other[ID]) and not is_mate

        if is_npc:
            facts.npcs_near += weight
        if is_mate:
            mates += weight
            if other[DAMAGE] > 0:
                facts.mates_hurt += weight
        if is_foe_king:
            facts.foe_king_near = 2 * weight
        if is_enemy:
            foes += weight
            facts.nearest_foe = max(facts.nearest_foe, 2 * weight)
            if gap <= REACH:
                facts.foes_in_reach += 0.25
            health = other[HEALTH] + _HEALTH_PER_TILE * gap
            if health < min_health:
                weakest = index
                min_health = 1.0 * health

        for move in range(WALKING_MOVES):
            gain = _gain(rows, cols, move)
            if is_npc:
                moves[move].npcs += weight * gain
            if is_mate:
                moves[move].mates += weight * gain
            if is_enemy:
                moves[move].foes += weight * gain
            if is_foe_king:
                moves[move].foe_king += gain
            if rows == MOVE_ROWS[move] and cols == MOVE_COLS[move]:
                moves[move].occupied = 1

    _scale_crowds(mates, foes, facts, moves)
    if weakest != _NOBODY:
        foe = frame.entities[weakest]
        facts.weakest_foe = 1 - min(foe[HEALTH] / FULL, 1.0)
        for move in range(MOVES):
            moves[move].weakest_foe = _gain(foe[ROW] - own[ROW], foe[COL] - own[COL], move)


@device_function
def _scale_crowds(mates: float, foes: float, facts: Record, moves: np.ndarray) -> None:
    """Shrink the sums over the entities in view, so that every feature stays small in a crowd."""
    facts.odds = (mates - foes) / (mates + foes + 1)
    facts.mates_near = _log1p(mates)
    facts.foes_near = _log1p(foes)
    # Multiplying by 1.0 makes a float32 into a float64.
    facts.foes_in_reach = _log1p(1.0 * facts.foes_in_reach)
    facts.mates_hurt = _log1p(1.0 * facts.mates_hurt)
    facts.npcs_near = _log1p(1.0 * facts.npcs_near)
    for move in range(WALKING_MOVES):
        moves[move].mates /= math.sqrt(1 + mates)
        moves[move].foes /= math.sqrt(1 + foes)
        moves[move].npcs = min(max(moves[move].npcs, -3.0), 3.0)


@device_function
def describe_allegiance(agent: Record, other: np.ndarray, row: np.ndarray) -> None:
    """Add to the row of an entity that the agent can point at what that entity is to its team and its game."""
    row[fields.TEAMMATE] = is_teammate(agent, other[ID])
    row[fields.KING] = _is_king(agent, other[ID])
    row[fields.OWN_KING] = agent.game == _GAME_OF_KINGS and other[ID] == agent.leader
    row[fields.ATTACKED_BY_TEAMMATE] = other[ATTACKER] != agent.id and is_teammate(agent, other[ATTACKER])
    row[fields.ON_CENTRE] = _from_middle(other[ROW], other[COL]) == 0
