"""A team is a run of slots, whose first is its leader. Without teams, each agent is one."""

from nmmo_common.rules import rule, widen
from nmmo_sim.native.records import World


@rule
def team_of(w: World, slot: int) -> int:
    return widen(slot) if w.game.team_size == 1 else min(slot // w.game.team_size, w.game.num_teams - 1)


@rule
def leader_of(w: World, team: int) -> int:
    return team * w.game.team_size


@rule
def end_of(w: World, team: int) -> int:
    """The slot after its last. The last team takes those who are left over."""
    return widen(w.rules.PLAYER_N) if team == w.game.num_teams - 1 else leader_of(w, team + 1)


@rule
def members(w: World, team: int) -> range:
    return range(leader_of(w, team), end_of(w, team))


@rule
def living_members(w: World, team: int) -> int:
    count = 0
    for slot in members(w, team):
        count += w.entities[slot].health > 0
    return count
