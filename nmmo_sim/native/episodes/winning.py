"""The hill, the winners and their score. Winners are judged before tasks, so a completed task wins a tick later."""

from nmmo_common.compute.device_functions import device_function
from nmmo_sim.game import MAP_MIDDLE, Event
from nmmo_sim.games.definition import Score, Winners
from nmmo_sim.native.state.entities import distance_to_middle
from nmmo_sim.native.state.events import log
from nmmo_sim.native.state.layout import NONE
from nmmo_sim.native.state.records import World
from nmmo_sim.native.state.teams import leader_of, members, team_of


@device_function
def holding_team(w: World) -> int:
    return team_of(w, w.holder - 1) if w.holder else NONE


@device_function
def seize_hill(w: World) -> None:
    """It takes being alone there."""
    there, slot = 0, 0
    for other in w.living[: w.num_living]:
        if distance_to_middle(w.entities[other]) == 0:
            there, slot = there + 1, other
    for npc in w.npcs[: w.num_npcs]:
        there += 2 * (distance_to_middle(w.entities[npc]) == 0)
    if there == 1 and team_of(w, slot) != holding_team(w):
        w.holder, w.held_since = slot + 1, w.tick
        event = log(w, w.entities[slot], Event.SEIZE_TILE)
        event.number = event.gold = MAP_MIDDLE


@device_function
def _last_team(w: World) -> int:
    if w.num_living and team_of(w, w.living[0]) == team_of(w, w.living[w.num_living - 1]):
        return team_of(w, w.living[0])
    return NONE


@device_function
def _crown_team(w: World, team: int) -> None:
    if team != NONE:
        for slot in members(w, team):
            w.players[slot].won = w.decided = True


@device_function
def _crown_survivors(w: World) -> None:
    if w.num_living <= 1 or w.tick >= w.rules.HORIZON:
        for slot in w.living[: w.num_living] if w.num_living else w.present[: w.num_present]:
            w.players[slot].won = w.decided = True


@device_function
def _crown_the_done(w: World) -> None:
    for team in range(w.game.num_teams):
        if w.players[leader_of(w, team)].progress >= 1:
            _crown_team(w, team)


@device_function
def _score(w: World) -> float:
    if w.game.score <= Score.ONE:
        return 1.0 if w.game.score == Score.ONE else 0.0
    speed = (w.rules.HORIZON - w.tick) / w.rules.HORIZON
    if w.game.score == Score.SPEED:
        return speed
    winners = alive = 0
    for slot in range(w.rules.PLAYER_N):
        winners += w.players[slot].won
        alive += w.players[slot].won and w.entities[slot].health > 0
    return (speed + alive / winners) / 2


@device_function
def judge(w: World) -> None:
    how = w.game.winners
    if how == Winners.NONE or w.tick < w.game.earliest_win:
        return
    if how == Winners.SURVIVORS:
        _crown_survivors(w)
    elif how == Winners.LAST_TEAM and _last_team(w) != NONE:
        _crown_team(w, _last_team(w))
    else:
        _crown_the_done(w)
    if how == Winners.HOLDERS and not w.decided and (w.tick == w.rules.HORIZON or _last_team(w) == holding_team(w)):
        _crown_team(w, holding_team(w))
    if w.decided:
        w.winning_score = _score(w)


@device_function
def goes_on(w: World) -> bool:
    """By the game's own rules."""
    return w.tick < w.rules.HORIZON and w.num_living > w.game.fewest_living and not w.decided
