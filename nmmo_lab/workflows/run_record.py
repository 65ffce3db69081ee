"""Writing down what a run is trained with: its config file and its history, and those of each of its populations."""

from typing import Any

from curriculum_generation.curriculum import Curriculum
from nmmo_common.files import write_text
from nmmo_lab.config.files import CONFIG_FILE, populations_layout, resolved_config, resolved_populations_config
from nmmo_lab.config.request import TrainingRequest
from nmmo_lab.workflows.training_facts import with_task_size_of
from reinforcement_learning.history.populations import history_of_population
from reinforcement_learning.history.record import History, write_history
from reinforcement_learning.runs.run_folder import RunFolder


class RunRecord:
    """The record of a run. A population's files are copies for those who read its folder, and training reads none.

    Attributes:
        run: The run's folder.
        settings: Those of each population by name, or those of the one policy under None.
        policy_folders: The folders that get policy files.
    """

    def __init__(self, run: RunFolder, request: TrainingRequest, curriculum: Curriculum) -> None:
        self.run = run
        self.settings = {name: with_task_size_of(curriculum, member) for name, member in request.members.items()}
        self._populations = {name: self.settings[name] for name in request.populations}
        self.policy_folders = [run.of_population(name) for name in self._populations] or [run]

    def description(self) -> dict[str, Any]:
        """Return the settings, as the config file holds them."""
        return populations_layout(self._populations) if self._populations else self.settings[None].as_config()

    def write(self, history: History, parent: Any) -> None:
        """Write the history and the settings. `parent` is the record of the policy file that the run began with."""
        # The history goes first. For a run that had none, the old config file is all that tells how it was trained.
        self.write_history(history)
        for name, settings in self.settings.items():
            folder = self.run.of_population(name) if name else self.run
            write_text(folder.path / CONFIG_FILE, resolved_config(settings, parent))
        if self._populations:
            write_text(self.run.path / CONFIG_FILE, resolved_populations_config(self._populations, parent))

    def write_history(self, history: History) -> None:
        write_history(self.run.path, history)
        for name in self._populations:
            folder = self.run.of_population(name).path
            folder.mkdir(parents=True, exist_ok=True)
            write_history(folder, history_of_population(history, name))
