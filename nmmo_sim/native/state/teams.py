"""Teams. A team is a run of consecutive slots, and the first is its leader. Without teams, each agent is a team."""

from nmmo_common.compute.device_functions import as_int64, device_function
from nmmo_sim.native.state.records import World


@device_function
def all_play_alone(world: World) -> bool:
    """Return whether every team has one member. A `team_size` of 1 is not enough, since the last team may be larger."""
    return world.game.num_teams == world.rules.PLAYER_N


@device_function
def team_of(world: World, slot: int) -> int:
    """Return the team of the agent in a slot, counted from 0. The last team takes the agents that are left over."""
    if all_play_alone(world):  # This spares most games a division.
        return as_int64(slot)
    return min(slot // world.game.team_size, world.game.num_teams - 1)


@device_function
def leader_of(world: World, team: int) -> int:
    """Return the slot of a team's first member."""
    return team * world.game.team_size


@device_function
def _end_of(world: World, team: int) -> int:
    """Return the slot after a team's last member."""
    if team == world.game.num_teams - 1:
        return as_int64(world.rules.PLAYER_N)
    return leader_of(world, team + 1)


@device_function
def members(world: World, team: int) -> range:
    """Return the slots of a team's members, living or dead."""
    return range(leader_of(world, team), _end_of(world, team))


@device_function
def num_members(world: World, team: int) -> int:
    return _end_of(world, team) - leader_of(world, team)


@device_function
def num_living_members(world: World, team: int) -> int:
    count = 0
    for slot in members(world, team):
        if world.entities[slot].health > 0:
            count += 1
    return count
