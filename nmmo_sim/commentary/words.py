"""What is played in a game and how it is won, in sentences that have its real numbers."""

from collections.abc import Sequence
from typing import Any

from nmmo_sim.game import System
from nmmo_sim.games.definition import Centre, Game, Npcs, Revival, Winners
from nmmo_sim.games.setups import Setup
from nmmo_sim.tasks.definition import Predicate, Task
from nmmo_sim.tasks.words import task_in_words

# The argument of a game's goal whose place the level takes
_ARGUMENT_FOR_LEVEL = {
    "DefeatEntity": "num_agent",
    "SeizeCenter": "num_ticks",
    "SeizeQuadCenter": "num_ticks",
    "SeizeTile": "num_ticks",
}
_NPC_WORDS = {Npcs.SOLDIERS: "two armies of NPCs", Npcs.WAVES: "waves of NPCs"}


def counted(number: float, noun: str) -> str:
    """Return a number with its noun, such as "1 tick" or "1,024 ticks"."""
    return f"{number:,g} {noun}" if number == 1 else f"{number:,g} {noun}s"


def listed(parts: Sequence[str]) -> str:
    """Return some words as a list in a sentence, such as "2, 5 and 7"."""
    return parts[0] if len(parts) == 1 else f"{', '.join(parts[:-1])} and {parts[-1]}"


def side_of(game: Game) -> str:
    """Return what wins or loses as one in a game: a "team" or an "agent"."""
    return game.reward_to


def goal_at_level(game: Game, level: int) -> Predicate | None:
    """Return a game's goal with the level in it, as the engines play it, or None if the game draws its tasks."""
    goal = game.goal
    if goal is None or not level or goal.name not in _ARGUMENT_FOR_LEVEL:
        return goal
    return Predicate(goal.name, {**goal.args, _ARGUMENT_FOR_LEVEL[goal.name]: level})


def is_only_survival(game: Game) -> bool:
    """Return whether a game's goal is just to live until the horizon, which is completed too late to win by."""
    goal = game.goal
    return goal is not None and (goal.name == "ProtectLeader" or (goal.name == "TickGE" and not goal.args))


def is_hill(game: Game) -> bool:
    """Return whether a game's goal is to hold the hill."""
    return game.centre == Centre.HILL and game.goal is not None and game.goal.name == "SeizeCenter"


def gathering_side(goal: Predicate) -> int:
    """Return the side, in tiles, of the square within which AllMembersWithinRange wants a team."""
    return int(goal.args["dist"]) + 1


def deed_in_words(game: Game, level: int) -> str:
    """Return what completes a game's goal, as words that can follow "to", such as "kill 5 NPCs"."""
    goal = goal_at_level(game, level)
    if goal is None:
        return "complete its task"
    args: Any = goal.args
    if is_hill(game):
        return f"hold the hill for {counted(args['num_ticks'], 'tick')} in a row"
    if goal.name == "ProgressTowardCenter":
        return "reach the centre"
    if goal.name == "AllMembersWithinRange" and game.teams:
        return f"gather within a square of {gathering_side(goal)} by {gathering_side(goal)} tiles"
    if goal.name == "DefeatEntity" and args["level"] <= 0:
        return f"kill {counted(args['num_agent'], 'NPC' if args['agent_type'] == 'npc' else 'agent')}"
    command = task_in_words(Task(goal.name, goal.args, goal))
    return command[0].lower() + command[1:]


def goal_in_words(setup: Setup, level: int) -> str:
    """Return how a game is won at a level, in a sentence or a few.

    Example:
        ```python
        [setup] = EnvSettings(game="comm_together").setups
        goal_in_words(setup, setup.level)  # "The first team to gather within a square of 8 by 8 tiles wins. ..."
        ```
    """
    game = setup.game
    horizon = f"{setup.rules['HORIZON']:,}"
    if game.how_won:
        return game.how_won.replace("{level}", f"{level:,}").replace("{horizon}", horizon)

    sentences = []
    if game.goal is None:
        sentences.append(f"Each {side_of(game)} has a task of its own, and is scored by its progress on that.")
    if game.centre == Centre.HILL:
        sentences.append("The hill is the centre tile, and belongs to whoever last stood on it alone.")
    sentences.append(_who_wins(game, level, horizon))
    if game.earliest_win:
        sentences.append(f"It cannot be won before tick {game.earliest_win:,}.")
    if game.kings:
        sentences.append("A whole team dies when its king does.")
    if game.recons:
        sentences.append("Four members of each team are recons, which can only watch and send tokens.")
    if game.revival:
        place = "on the edge" if game.revival == Revival.ON_EDGE else "anywhere on the map"
        sentences.append(f"The dead come back {place}.")
    return " ".join(sentences)


def _who_wins(game: Game, level: int, horizon: str) -> str:
    side = side_of(game)
    first_done = f"The first {side} to {deed_in_words(game, level)} wins."
    match game.winners:
        case Winners.NONE:
            return "Nobody wins."
        case Winners.SURVIVORS:
            return f"The last agent alive wins, or all who live to tick {horizon}."
        case Winners.LAST_TEAM if is_only_survival(game):
            return f"The last {side} alive wins. If several live to tick {horizon}, nobody does."
        case Winners.LAST_TEAM:
            return f"{first_done} So does the last {side} alive."
        case Winners.FIRST_DONE:
            return first_done
        case Winners.HOLDERS:
            return f"{first_done} So does one that has the hill at tick {horizon}, or as the last {side} alive."
    return f"The winners are decided by {rule_name(game)}."


def rule_name(game: Game) -> str:
    """Return what to call the function with which a game decides its winners."""
    name = getattr(game.winners, "__name__", "")
    return f"the game's function {name}()" if name.isidentifier() else "the game's own function"


def play_in_words(setup: Setup, level: int) -> str:
    """Return who plays a game, on what map, against what and for how long, and at which level."""
    rules = setup.rules
    size = level if setup.grows else rules["MAP_CENTER"]
    sentence = (
        f"{_sides(setup)} on a map of {size} by {size} tiles, with {_npcs(setup)} and {_fog(setup)}, "
        f"for up to {counted(rules['HORIZON'], 'tick')}."
    )
    difficulty = setup.game.difficulty
    if difficulty is None:
        return sentence
    if setup.grows:
        return f"{sentence} The level is the size of the map."
    return f"{sentence} The level is {level:,} {difficulty.of}."


def _sides(setup: Setup) -> str:
    """Return the start of a sentence, such as "16 teams of 8 agents play"."""
    verb = "plays" if setup.num_teams == 1 else "play"
    if not setup.game.teams:
        return f"{counted(setup.num_teams, 'agent')} {verb} without teams"
    last_size = len(setup.teams[-1])
    odd_team = "" if last_size == setup.team_size else f" ({last_size} in the last)"
    return f"{counted(setup.num_teams, 'team')} of {counted(setup.team_size, 'agent')}{odd_team} {verb}"


def _npcs(setup: Setup) -> str:
    if System.NPC not in setup.systems:
        return "no NPCs"
    if setup.game.npcs in _NPC_WORDS:
        return _NPC_WORDS[setup.game.npcs]
    if "NPC_N" in setup.draws:
        return "a random number of NPCs"
    return counted(setup.rules["NPC_N"], "NPC") if setup.rules["NPC_N"] else "no NPCs"


def _fog(setup: Setup) -> str:
    if "DEATH_FOG_ONSET" in setup.draws:
        return "fog from a random tick"
    onset = setup.rules["DEATH_FOG_ONSET"]
    return "no fog" if onset is None else f"fog from tick {onset:,}"
