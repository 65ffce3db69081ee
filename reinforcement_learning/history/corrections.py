"""The corrections of nmmo-lab that changed what some runs learn.

nmmo-lab's version is recorded, but sets no runs apart, since most releases train the same weights. A release that
changes them adds an entry here, which sets apart only the runs that it concerns.
"""

from collections.abc import Callable

from nmmo_sim.games.definition import Revival
from reinforcement_learning.history.setting_effects import RunValues

# The value of the fact "corrections" in a run from before all those that concern it
UNCORRECTED = "none"


def _has_unequal_teams(run: RunValues) -> bool:
    return len({len(team) for setup in run.setups for team in setup.teams}) > 1


def _has_lone_members_beside_a_team(run: RunValues) -> bool:
    return any(setup.team_size == 1 and len(setup.teams[-1]) > 1 for setup in run.setups)


def _shapes_revivals(run: RunValues) -> bool:
    """Return whether a run has revivals, and shaping that is or may extend that of swift, takeru or yaofeng."""
    may_be_affected = run["agent"] not in ("adept", "neurips23_start_kit") and run["reward_wrapper.use_custom_reward"]
    return may_be_affected and any(setup.game.revival != Revival.NEVER for setup in run.setups)


_CONCERNS: dict[str, Callable[[RunValues], bool]] = {
    # A minibatch is drawn from the whole replay buffer.
    "replay-sampling": lambda run: run["run.learner"] in ("vdn", "qmix"),
    # A team's reward is divided by its own size.
    "team-rewards": lambda run: run["run.learner"] == "mappo" and _has_unequal_teams(run),
    # The agents that are left over belong to the last team, even if the others have one member.
    "last-team": lambda run: run["run.engine"] == "native" and _has_lone_members_beside_a_team(run),
    # Coming back in full health earns no shaping.
    "revival-shaping": _shapes_revivals,
    # Cloning charges only for the actions that were played.
    "cloning-rewards": lambda run: run["agent"] == "adept" and run["imitation.recording"] is not None,
}


def corrections_of(run: RunValues) -> list[str]:
    """Return the names of the corrections that concern a run."""
    return [name for name, concerns in _CONCERNS.items() if run.may_have(concerns)]
