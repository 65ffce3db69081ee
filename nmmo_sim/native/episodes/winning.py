"""Who holds the hill, who has won, and with what score.

As in nmmo, winners are judged before tasks are updated, so a completed task wins on the next tick.
"""

from nmmo_common.compute.device_functions import device_function
from nmmo_sim.game import MAP_MIDDLE, Event
from nmmo_sim.games.definition import Score, Winners
from nmmo_sim.native.state.entities import distance_to_middle
from nmmo_sim.native.state.events import log_event
from nmmo_sim.native.state.layout import NONE
from nmmo_sim.native.state.records import World
from nmmo_sim.native.state.teams import leader_of, members, team_of


@device_function
def holding_team(world: World) -> int:
    """Return the team that last seized the hill, or NONE."""
    return team_of(world, world.holder - 1) if world.holder else NONE


@device_function
def seize_hill(world: World) -> None:
    """Let a team seize the hill if one of its members stands alone on the centre tile.

    The team stays the holder when that member leaves or dies, until another team seizes the hill.
    """
    for slot in world.npcs[: world.num_npcs]:
        if distance_to_middle(world.entities[slot]) == 0:
            return
    num_on_hill = 0
    occupant = 0
    for slot in world.living[: world.num_living]:
        if distance_to_middle(world.entities[slot]) == 0:
            num_on_hill += 1
            occupant = slot
    if num_on_hill == 1 and team_of(world, occupant) != holding_team(world):
        world.holder = occupant + 1
        world.held_since = world.tick
        event = log_event(world, world.entities[occupant], Event.SEIZE_TILE)
        event.number = event.gold = MAP_MIDDLE  # nmmo logs the tile's row and column in these.


@device_function
def _last_team(world: World) -> int:
    """Return the only team that has living members, or NONE."""
    if world.num_living == 0:
        return NONE
    # The living are in the order of their teams, so it is enough to compare the first with the last.
    team = team_of(world, world.living[0])
    return team if team == team_of(world, world.living[world.num_living - 1]) else NONE


@device_function
def _crown_team(world: World, team: int) -> None:
    """Make winners of all of a team's members, living or dead, unless the team is NONE."""
    if team != NONE:
        for slot in members(world, team):
            world.players[slot].won = True
            world.decided = True


@device_function
def _crown_survivors(world: World) -> None:
    """Make winners of the last agent alive, or of all that reach the horizon, or else of the last to die."""
    if world.num_living > 1 and world.tick < world.rules.HORIZON:
        return
    winners = world.living[: world.num_living] if world.num_living else world.present[: world.num_present]
    for slot in winners:
        world.players[slot].won = True
        world.decided = True


@device_function
def _crown_finishers(world: World) -> None:
    """Make winners of every team that has completed its task."""
    for team in range(world.game.num_teams):
        if world.players[leader_of(world, team)].progress >= 1:
            _crown_team(world, team)


@device_function
def _winning_score(world: World) -> float:
    if world.game.score == Score.ZERO:
        return 0.0
    if world.game.score == Score.ONE:
        return 1.0
    fraction_of_time_left = (world.rules.HORIZON - world.tick) / world.rules.HORIZON
    if world.game.score == Score.SPEED:
        return fraction_of_time_left
    num_winners = 0
    num_living_winners = 0
    for slot in range(world.rules.PLAYER_N):
        if world.players[slot].won:
            num_winners += 1
            if world.entities[slot].health > 0:
                num_living_winners += 1
    return (fraction_of_time_left + num_living_winners / num_winners) / 2


@device_function
def judge_winners(world: World) -> None:
    """Decide the episode if anybody has won it, by the game's way of winning.

    How long the hill has been held is not counted here. That is the progress of the game's task, which `_nearness` in
    tasks/predicates.py works out, so a team that has held it for long enough wins as a finisher.
    """
    way_of_winning = world.game.winners
    if way_of_winning == Winners.NONE or world.tick < world.game.earliest_win:
        return
    last_team = _last_team(world)
    if way_of_winning == Winners.SURVIVORS:
        _crown_survivors(world)
    elif way_of_winning == Winners.LAST_TEAM and last_team != NONE:
        _crown_team(world, last_team)
    else:
        _crown_finishers(world)

    if way_of_winning == Winners.HOLDERS and not world.decided:
        holders = holding_team(world)
        if world.tick == world.rules.HORIZON or last_team == holders:
            _crown_team(world, holders)
    if world.decided:
        world.winning_score = _winning_score(world)


@device_function
def game_goes_on(world: World) -> bool:
    """Return whether the game's own rules let the episode go on. It may still have been abandoned."""
    return world.tick < world.rules.HORIZON and world.num_living > world.game.fewest_living and not world.decided
