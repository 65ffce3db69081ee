"""Counting the results of live games, so that a page shows them all however late it is opened."""

from collections import Counter, deque
from dataclasses import dataclass, field
from typing import Any

from analysis.viewer.scenes import Scene
from nmmo_sim.commentary.words import counted

_NUM_LATEST = 20


@dataclass
class _Wins:
    """The results of a game that can be won."""

    players: list[str]
    num_games: int = 0
    num_shared: int = 0
    num_undecided: int = 0
    wins: Counter[str] = field(default_factory=Counter)

    def add(self, winning_players: set[str]) -> None:
        self.num_games += 1
        if not winning_players:
            self.num_undecided += 1
        elif len(winning_players) > 1:
            self.num_shared += 1
        else:
            self.wins.update(winning_players)

    def summary(self, game: str) -> dict[str, Any]:
        best_first = sorted(self.players, key=lambda player: -self.wins[player])
        rows = [(player, str(self.wins[player])) for player in best_first]
        if self.num_shared:
            rows.append(("shared by players", str(self.num_shared)))
        if self.num_undecided:
            rows.append(("nobody won", str(self.num_undecided)))
        return {"heading": f"Wins in {counted(self.num_games, 'game')} of {game}", "rows": rows}


@dataclass
class _Completions:
    """The results of a game that nobody wins: how many of each player's agents completed their tasks."""

    num_games: int = 0
    lives: Counter[str] = field(default_factory=Counter)
    completed: Counter[str] = field(default_factory=Counter)

    def add(self, player_of: dict[int, str], finishers: set[int]) -> None:
        self.num_games += 1
        self.lives.update(player_of.values())
        self.completed.update(player_of[agent] for agent in finishers)

    def summary(self, game: str) -> dict[str, Any]:
        best_first = sorted(self.lives, key=lambda player: -self.completed[player] / self.lives[player])
        rows = [(player, f"{self.completed[player]:,} of {self.lives[player]:,}") for player in best_first]
        return {"heading": f"Tasks completed in {counted(self.num_games, 'game')} of {game}", "rows": rows}


class Tally:
    """The results of all the games whose streams it has observed to their ends. Each game of a mix is counted apart."""

    def __init__(self) -> None:
        self._wins: dict[str, _Wins] = {}
        self._completions: dict[str, _Completions] = {}
        self._latest: deque[dict[str, str]] = deque(maxlen=_NUM_LATEST)

        # These are of the game that is being played.
        self._setting: Scene = {}
        self._finishers: set[int] = set()

    def observe(self, scene: Scene) -> None:
        """Take note of a game's setting, one of its ticks or its ending."""
        if "map" in scene:
            self._setting = scene
            self._finishers = set()
        elif "winners" in scene:
            self._count(scene)
        else:
            self._finishers.update(agent for agent, progress in scene["progress"].items() if progress >= 1)

    def summary(self) -> dict[str, Any]:
        """Return a heading and some rows for each game, and the latest results, oldest first."""
        results: list[tuple[str, _Wins | _Completions]] = [*self._wins.items(), *self._completions.items()]
        return {"games": [counts.summary(game) for game, counts in results], "latest": list(self._latest)}

    def _count(self, ending: Scene) -> None:
        setting = self._setting
        game = setting["facts"]["name"]
        player_of = {agent: facts["policy"] for agent, facts in setting["agents"].items()}
        if setting["facts"]["has_winners"]:
            wins = self._wins.setdefault(game, _Wins(setting["policies"]))
            wins.add({player_of[agent] for agent in ending["winners"]})
        else:
            self._completions.setdefault(game, _Completions()).add(player_of, self._finishers)
        self._latest.append({"title": setting["title"], "verdict": ending["verdict"], "reason": ending["reason"]})
