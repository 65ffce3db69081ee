"""Every agent for itself, with all systems on. This is nmmo's default game.

The last agent alive wins. If the last few die on the same tick, or reach the horizon, they all win.
"""

from nmmo_sim.games.definition import Game, Winners
from nmmo_sim.tasks.definition import Predicate

GAME = Game(
    name="survive",
    summary="Outlive the others",
    nmmo_class="DefaultGame",
    winners=Winners.SURVIVORS,
    goal=Predicate("TickGE", {}),
)
