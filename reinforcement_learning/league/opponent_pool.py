"""The pool of a training run: its members, their ratings, and the draw of opponents from them.

A member is given by its *source*, which is a policy file's path or a yardstick's name. The pool loads no player.
"""

from collections import Counter
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np

from agent_zoo.core.policies.builtin import is_builtin, locate_policy
from agent_zoo.core.policies.policy_file import policy_files
from nmmo_common.errors import UserError
from reinforcement_learning.league.episode_results import EpisodeResult
from reinforcement_learning.league.ratings import Ratings
from reinforcement_learning.runs.run_files import model_name
from reinforcement_learning.settings import TrainSettings

LEARNER_NAME = "(learner)"  # among the ratings


class OpponentPool:
    """The players from which a run's opponents are drawn, with their ratings and the learner's.

    Every rank has a pool, and records the episodes of all the ranks in it. So all have the same ratings.

    Attributes:
        learners: The names in the ratings of the players that learn, in the order of their keys.
        ratings: The ratings, under the names that `name_of` gives.
        run_folder: Where the run's own checkpoints are.
    """

    def __init__(self, settings: TrainSettings, learners: Sequence[str] = (LEARNER_NAME,)) -> None:
        self._settings = settings
        self.learners = learners
        self.ratings = Ratings(learners)
        self.run_folder: Path | None = None

    def name_of(self, source: str) -> str:
        """Return a member's name in the ratings and the metrics, which stays the same if the run is moved.

        It is "model_000200" for one of the run's own checkpoints. Another file goes by its folder and its own name, as
        in "first/model_000200.pt", since all runs name their files alike.
        """
        path = Path(source)
        if path.parent == self.run_folder:
            return path.stem
        return Path(path.parent.name, path.name).as_posix()

    def outsiders(self) -> list[str]:
        """Return the policy files and the yardsticks that the settings put in the pool. The folder is read anew."""
        settings = self._settings
        sources = [*self._files_in_folder(), *map(_single_file, settings.pool_policies), *settings.pool_yardsticks]
        source_of_name: dict[str, str] = {}
        for source in sources:
            name = self.name_of(source)
            namesake = source_of_name.setdefault(name, source)
            if namesake != source:
                raise UserError(f"{namesake} and {source} would both be rated as {name}. Rename one, or leave it out.")
        return sources

    def _files_in_folder(self) -> list[str]:
        folder = self._settings.pool_dir
        if folder is None:
            return []
        files = policy_files(Path(folder).expanduser())
        if not files:
            raise UserError(f"train.pool_dir, {folder}, holds no policy files (*.pt).")
        return [str(file) for file in files]

    def members(self, past_selves: Callable[[], list[str]]) -> list[str]:
        """Return all that can be drawn now. `past_selves` lists the run's own checkpoints, with the oldest first."""
        outsiders = self.outsiders()
        if not self._settings.is_self_play:
            return outsiders
        checkpoints = past_selves()
        if self._settings.pool_sampling == "latest":
            # Each population has a folder, and a later file takes the place of an earlier one.
            checkpoints = list({Path(file).parent: file for file in checkpoints}.values())
        return outsiders + checkpoints

    def draw(
        self, members: Sequence[str], count: int, rng: np.random.Generator, against: str = LEARNER_NAME
    ) -> list[str]:
        """Draw `count` opponents for the learner that is rated as `against`.

        Prioritized fictitious self-play (PFSP) draws each independently, with the weight (1 - p)^2, where p is the
        learner's probability of beating it. That is from Vinyals et al. (2019), "Grandmaster Level in StarCraft II
        Using Multi-Agent Reinforcement Learning". The other kinds of sampling repeat a member only if they are too few.
        """
        if self._settings.pool_sampling == "pfsp" and len(members) > 1:
            loss_probs = np.array([self.ratings.win_probability(self.name_of(source), against) for source in members])
            weights = loss_probs**2
            drawn = rng.choice(len(members), count, p=weights / weights.sum())
        else:
            drawn = rng.choice(len(members), count, replace=len(members) < count)
        return [members[index] for index in drawn]

    def record_update(self, update: int, results: Sequence[EpisodeResult]) -> dict[str, float]:
        """Rate the episodes that ended during an update, and return the metrics of those who played in them."""
        self.rate(update, results)
        return self.metrics_of(LEARNER_NAME, results)

    def rate(self, update: int, results: Sequence[EpisodeResult]) -> None:
        """Rate the episodes that ended during an update, and any checkpoint that the update adds to the pool."""
        for result in results:
            self.ratings.record(result)
        if self._settings.is_self_play and update % self._settings.checkpoint_interval == 0:
            for learner in self.learners:
                self.ratings.add_copy(self._name_of_checkpoint(learner, update), of=learner)

    def _name_of_checkpoint(self, learner: str, update: int) -> str:
        return model_name(update)

    def metrics_of(self, learner: str, results: Sequence[EpisodeResult]) -> dict[str, float]:
        """Return the ratings of a learner and of those whom it met in some episodes."""
        episodes_of = Counter(name for result in results for name in result.players)
        if not episodes_of.pop(learner, 0):
            return {}
        metrics = {"pool/rating": self.ratings[learner].value}
        for name, num_episodes in sorted(episodes_of.items()):
            metrics[f"pool/members/{name}/rating"] = self.ratings[name].value
            metrics[f"pool/members/{name}/learner_win_prob"] = self.ratings.win_probability(learner, name)
            metrics[f"pool/members/{name}/episodes"] = num_episodes
        return metrics


def _single_file(source: str) -> str:
    """Return an entry of train.pool_policies as a source, or refuse it if it is no policy file."""
    path = locate_policy(source)
    if path.is_dir():
        raise UserError(
            f"train.pool_policies has {source}, which is a folder. Name its files, or give it as train.pool_dir."
        )
    if not path.is_file():
        raise UserError(
            f"train.pool_policies has {source}, and there is no such file. "
            "Separate files with commas, and give scripted players as train.pool_yardsticks."
        )
    return source if is_builtin(source) else str(path)
