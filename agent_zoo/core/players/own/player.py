"""Seating a player that the user wrote, in either of its two forms.

| Form | Its method | One object plays | Its `tasks` |
|---|---|---|---|
| Dictionary | `act({id: observation})` | One episode of one world | A dict, by agent id |
| Frame | `act_frame(frame)` | All the worlds, and episode after episode | A list, by `frame.agents["task"]` |
"""

import functools
import logging
from dataclasses import replace
from types import SimpleNamespace
from typing import Any

import numpy as np

from agent_zoo.core.players.own.actions import ROW_LENGTH, rows_from_array, rows_from_dicts
from agent_zoo.core.players.own.code import PlayerCode
from agent_zoo.core.players.own.errors import MalformedAction, PlayerFailed
from agent_zoo.core.players.own.instance import Instance
from agent_zoo.core.players.yardsticks import Yardstick
from curriculum_generation.curriculum import Curriculum
from nmmo_sim import padded
from nmmo_sim.actions import LEFT_OUT, NUM_HEADS
from nmmo_sim.commentary.words import goal_in_words
from nmmo_sim.frame import Frame
from nmmo_sim.settings import EnvSettings
from nmmo_sim.tasks.definition import Task
from nmmo_sim.tasks.words import task_in_words
from nmmo_sim.worlds import derive_seed

log = logging.getLogger(__name__)

_ALL_WORLDS = -1  # the key of the one instance of a player in the frame form
_NUM_SEEDS = 2**32  # NumPy's legacy generators take no larger seed.
_MAX_WARNINGS = 5


class OwnPlayer(Yardstick):
    """A player of the user's own in its seats. Its objects are made when they are first needed.

    Args:
        code: Its class.
        seed: The seed from which its objects' seeds are derived.
        curriculum: The tasks of the worlds.
        env: The game.
        must_be_saved: Whether to find out on the first tick, and not at the first save, that it cannot be saved.
    """

    def __init__(
        self, code: PlayerCode, seed: int, curriculum: Curriculum, env: EnvSettings, must_be_saved: bool = False
    ) -> None:
        self.code = code
        self._curriculum = curriculum
        self._env = env
        self._extras = padded.Extras.with_game(env)
        self._must_be_saved = must_be_saved
        self._warnings: set[str] = set()
        self.reseed(seed)

    def reseed(self, seed: int) -> None:
        """Forget every object, and derive the seeds of later ones from this one."""
        self._seed = seed
        self._num_made = 0
        self._instances: dict[int, Instance] = {}  # by world

    def _choose_actions(self, frame: Frame) -> np.ndarray:
        actions = self._ask_about_frame(frame) if self.code.takes_frames else self._ask_in_each_world(frame)
        if self._must_be_saved:
            self._must_be_saved = False
            self.state_dict()
        return actions if self._extras.communication else actions[:, :NUM_HEADS]

    def _ask_about_frame(self, frame: Frame) -> np.ndarray:
        when = _moment(frame.agents["tick"])
        if not self._instances:
            tasks = [_shown_task(task, self._first_goal_of(task)) for task in self._curriculum.tasks]
            self._make_instance(_ALL_WORLDS, tasks, when)
        returned = self._instances[_ALL_WORLDS].act(_read_only(frame), when)
        try:
            return rows_from_array(returned, len(frame))
        except MalformedAction as reason:
            raise self._malformed(when, reason) from None

    def _ask_in_each_world(self, frame: Frame) -> np.ndarray:
        actions = np.full((len(frame), ROW_LENGTH), LEFT_OUT, np.int32)
        # As in nmmo, nobody is asked for an action once the episode is over.
        rows = np.flatnonzero(~frame.ended)
        worlds, first_rows = np.unique(frame.agents["world"][rows], return_index=True)
        self._instances = {world: self._instances[world] for world in worlds.tolist() if world in self._instances}

        for world, rows_of_world in zip(worlds.tolist(), np.split(rows, first_rows[1:]), strict=False):
            actions[rows_of_world] = self._ask_in_world(world, _with_own_sightings(frame.select(rows_of_world)))
        return actions

    def _ask_in_world(self, world: int, frame: Frame) -> np.ndarray:
        agents = frame.agents
        ids = agents["id"].tolist()
        when = _moment(agents["tick"])
        if agents["born"][0] or world not in self._instances:
            [(setup_index, level)] = frame.worlds[frame.worlds["world"] == world][["setup", "level"]].tolist()
            goal = goal_in_words(self._env.setups[setup_index], level)
            all_tasks = self._curriculum.tasks
            tasks = {agent: _shown_task(all_tasks[task], goal) for agent, task in agents[["id", "task"]].tolist()}
            self._make_instance(world, tasks, when)

        observations = padded.observations(frame, self._task_vectors, self._extras)
        returned = self._instances[world].act(dict(zip(ids, observations, strict=True)), when)
        try:
            return rows_from_dicts(returned, agents, self._warn_once)
        except MalformedAction as reason:
            raise self._malformed(when, reason) from None

    def _make_instance(self, world: int, tasks: Any, when: str) -> None:
        seed = derive_seed(self._seed, self._num_made) % _NUM_SEEDS
        self._num_made += 1
        self._instances[world] = Instance(self.code, seed, tasks, when)

    @functools.cached_property
    def _task_vectors(self) -> np.ndarray:
        """The vectors of the observation `Task`, which are those that `parallel_env` would show."""
        curriculum = self._curriculum
        return curriculum.vectors(curriculum.encoder, curriculum.width or self._env.task_size)

    def _first_goal_of(self, task: Task) -> str:
        """Return how the first game that has this task is won, at its first level, or "" if the task is drawn."""
        setups = (setup for setup in self._env.setups if task.is_game_task and setup.game.task == task)
        return next((goal_in_words(setup, setup.level) for setup in setups), "")

    def _malformed(self, when: str, reason: MalformedAction) -> PlayerFailed:
        method = "act_frame" if self.code.takes_frames else "act"
        return PlayerFailed(f"The player {self.code.name} failed {when}: its {method} returned {reason}")

    def _warn_once(self, slip: str) -> None:
        if slip not in self._warnings and len(self._warnings) < _MAX_WARNINGS:
            self._warnings.add(slip)
            log.warning("The player %s %s As in nmmo, that is ignored.", self.code.name, slip)

    def state_dict(self) -> dict[str, Any]:
        """Return what all its objects remember, as plain data, or raise `PlayerNotSaved`."""
        return {
            "code": self.code.hash,
            "seed": self._seed,
            "num_made": self._num_made,
            "instances": {world: instance.state() for world, instance in self._instances.items()},
        }

    def load_state_dict(self, state: dict[str, Any]) -> None:
        """Restore a saved state. If the code has been edited since, new objects take over the episodes under way."""
        self.reseed(state["seed"])
        self._num_made = state["num_made"]
        if state["code"] == self.code.hash:
            stored = state["instances"]
            self._instances = {world: Instance.restored(self.code, stored[world]) for world in stored}


def _shown_task(task: Task, goal_of_game: str) -> SimpleNamespace:
    """Return a task as a player reads it, with its `name` and its `description`."""
    description = goal_of_game if task.is_game_task else task.description or f"{task_in_words(task)}."
    return SimpleNamespace(name=task.name, description=description)


def _moment(ticks: np.ndarray) -> str:
    """Return words such as "on tick 3". The worlds of one frame may be at different ticks."""
    first = ticks.min()
    last = ticks.max()
    return f"on tick {first}" if first == last else f"with its worlds at ticks {first} to {last}"


def _read_only(frame: Frame) -> Frame:
    """Return views of a frame's arrays that cannot be written to, since other players and the learner share them."""
    views = [array.view() for array in frame.arrays]
    for view in views:
        view.flags.writeable = False
    return Frame(*views)


def _with_own_sightings(frame: Frame) -> Frame:
    """Cut `seen` down to the part that the frame's agents use, so that padding it costs nothing for other worlds."""
    agents = frame.agents
    starts = np.concatenate([agents["seen_start"], agents["heard_start"]])
    counts = np.concatenate([agents["seen_count"], agents["heard_count"]])
    first = starts[counts > 0].min(initial=len(frame.seen))
    end = (starts + counts).max()
    agents["seen_start"] -= first
    agents["heard_start"] -= first
    return replace(frame, seen=frame.seen[first:end])
