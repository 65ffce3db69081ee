"""A team is a run of slots, whose first is its leader. Without teams, each agent is one."""

from nmmo_common.compute.device_functions import as_int64, device_function
from nmmo_sim.native.state.records import World


@device_function
def team_of(w: World, slot: int) -> int:
    return as_int64(slot) if w.game.team_size == 1 else min(slot // w.game.team_size, w.game.num_teams - 1)


@device_function
def leader_of(w: World, team: int) -> int:
    return team * w.game.team_size


@device_function
def end_of(w: World, team: int) -> int:
    """The slot after its last. The last team takes those who are left over."""
    return as_int64(w.rules.PLAYER_N) if team == w.game.num_teams - 1 else leader_of(w, team + 1)


@device_function
def members(w: World, team: int) -> range:
    return range(leader_of(w, team), end_of(w, team))


@device_function
def living_members(w: World, team: int) -> int:
    count = 0
    for slot in members(w, team):
        count += w.entities[slot].health > 0
    return count
