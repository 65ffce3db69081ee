"""Trajectories from any PettingZoo parallel environments, to check a learner on tasks with known results."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import torch
from gymnasium import spaces
from torch import Tensor

from agent_zoo.core.players.actor import Actor
from agent_zoo.core.policies.policy import Policy
from agent_zoo.registry import Agent
from agent_zoo.rewards import RewardWrapper
from agent_zoo.settings import WrapperSettings
from nmmo_common.compute.tensors import CPU
from nmmo_common.errors import UserError
from nmmo_sim.worlds import derive_seed
from reinforcement_learning.algorithms.team_networks import seeded
from reinforcement_learning.collection.rollout import Rollout, RolloutObservations, RolloutSteps
from reinforcement_learning.trajectories import TeamShape, Trajectories
from tests.support.flat_model import FlatModel, FlatStore

_MASK = "action_mask"


def _option_counts(space: spaces.Space) -> list[int]:
    if isinstance(space, spaces.Discrete):
        return [int(space.n)]
    if isinstance(space, spaces.MultiDiscrete) and space.nvec.ndim == 1:
        return space.nvec.tolist()
    raise UserError(f"The learners need Discrete or flat MultiDiscrete actions, and these are {space}.")


class ParallelCollector:
    """The agents of an environment are one team. They share a model, which is told each one's place in the team.

    The global state is `env.state()` if there is a `state_space`, and otherwise all the observations side by side.
    """

    def __init__(
        self, envs: Sequence[Any], seed: int, width: int = 64, recurrent: bool = True, device: torch.device = CPU
    ) -> None:
        self._envs, first = envs, envs[0]
        self._place_of = {name: place for place, name in enumerate(first.possible_agents)}
        self._sees = {name: first.observation_space(name) for name in self._place_of}
        self._does = {name: first.action_space(name) for name in self._place_of}
        self._counts = {name: _option_counts(space) for name, space in self._does.items()}
        size, view = len(self._place_of), max(map(spaces.flatdim, self._sees.values()))
        heads, options = max(map(len, self._counts.values())), max(map(max, self._counts.values()))

        self._vectors = np.zeros((len(envs), size, view + size), np.float32)
        self._vectors[..., view:], self._views = np.eye(size), self._vectors[..., :view]
        self._legal = np.zeros((len(envs), size, heads, options), bool)
        for name, place in self._place_of.items():
            counts = np.pad(self._counts[name], (0, heads - len(self._counts[name])), constant_values=1)
            self._legal[:, place] = np.arange(options) < counts[:, None]
        self._state_space = getattr(first, "state_space", None)
        self.teams = TeamShape(size, size * view if self._state_space is None else spaces.flatdim(self._state_space))
        self._states = np.zeros((len(envs), self.teams.state_width), np.float32)
        self._acting, self._cut_off, self._born = np.zeros((3, len(envs), size), bool)

        model = seeded(seed, lambda: FlatModel(view + size, heads, options, width, recurrent))
        policy = Policy(
            Agent(network="", observation_store="tests.support.flat_model:FlatStore"),
            model,
            RewardWrapper(WrapperSettings()),
            task_encoder="",
        )
        self.actor = Actor(policy, np.zeros((1, 1)), 0, seed, device)
        self._memory = torch.zeros(len(envs) * size, model.state_size, device=device)
        self._rng, self._returns = np.random.default_rng(seed), np.zeros(len(envs))
        self.env_steps = 0
        self.episodes: list[tuple[int, float]] = []  # those that have ended: the environment, and the team's return
        for index in range(len(envs)):
            self._reset(index, derive_seed(seed, index) % 2**32)

    def collect(self, ticks: int, horizon: int) -> Trajectories:
        """An environment whose episode has ended takes one of the `ticks` to start again."""
        rollout = Rollout(self._acting.size, horizon, CPU, self.teams.size)
        self.actor.store.clear()
        for _ in range(ticks):
            self._tick(rollout)
        if len(seats := torch.from_numpy(np.flatnonzero(self._acting | self._cut_off))):
            rollout.add_final(seats, self._decide(seats, advance=False)[2])
        return rollout.trajectories(self.actor.store)

    def _tick(self, rollout: Rollout) -> None:
        acting, born, before = self._acting.copy(), self._born.copy(), torch.tensor(self._states)
        seats = torch.from_numpy(np.flatnonzero(acting | self._cut_off))
        slots = torch.zeros(acting.size, self._legal.shape[2], dtype=torch.int16)
        if len(seats):
            slots[seats], log_prob, value, states = self._decide(seats, advance=True)
        self._cut_off[:] = self._born[:] = False
        reward, terminated = np.zeros(acting.shape), np.zeros(acting.shape, bool)
        for index, (alive, actions) in enumerate(
            zip(acting.tolist(), slots.view(*acting.shape, -1).tolist(), strict=True)
        ):
            if any(alive):
                self._step(index, alive, actions, reward[index], terminated[index])
            else:
                self._reset(index)
        if len(seats):
            acted, was_born = (torch.from_numpy(flags.ravel())[seats] for flags in (acting, born))
            own = seats[acted]
            steps = RolloutSteps(
                slots[own], log_prob[acted], *(torch.from_numpy(each[acting]) for each in (reward, terminated))
            )
            rollout.add(RolloutObservations(seats, value, acted), was_born, states, steps)
            rollout.add_teams(own // self.teams.size, own % self.teams.size, before, torch.tensor(self._states))

    @torch.no_grad()
    def _decide(self, seats: Tensor, advance: bool) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        """Slots, their log-probabilities, values, and the recurrent states before."""
        store = self.actor.store
        assert isinstance(store, FlatStore)
        batch: Any = store.keep(*(torch.from_numpy(each).flatten(0, 1)[seats] for each in (self._vectors, self._legal)))
        output = self.actor.run(batch, states := self._memory[seats])
        if advance:
            self._memory[seats] = output.state
        draws = torch.from_numpy(self._rng.random(batch.legal.shape[:2], np.float32)).to(self.actor.device)
        slots, log_prob = self.actor.behaviour(output).sample(draws)
        return slots.short().cpu(), log_prob.cpu(), output.value.cpu(), states

    def _step(self, index: int, alive: list[bool], slots: list[list[int]], reward: Any, terminated: Any) -> None:
        places = {name: place for name, place in self._place_of.items() if alive[place]}
        actions = {name: self._action(name, slots[place]) for name, place in places.items()}
        observations, rewards, terminations, truncations, infos = self._envs[index].step(actions)
        if joined := [name for name in self._envs[index].agents if name not in places]:
            raise UserError(
                f"{joined[0]} joined in the middle of an episode. A team may lose members, but not gain any."
            )
        for name, place in places.items():
            reward[place], terminated[place] = rewards[name], terminations[name]
            self._acting[index, place] = not (terminations[name] or truncations[name])
            self._cut_off[index, place] = truncations[name] and not terminations[name]
        self._note(index, {name: observations[name] for name in places if not terminations[name]}, infos)
        self.env_steps += 1
        self._returns[index] += sum(rewards[name] for name in places)
        if not self._envs[index].agents:
            self.episodes.append((index, float(self._returns[index])))

    def _action(self, name: str, slots: list[int]) -> Any:
        space = self._does[name]
        return slots[0] + int(space.start) if isinstance(space, spaces.Discrete) else slots[: len(space)] + space.start

    def _reset(self, index: int, seed: int | None = None) -> None:
        env, size = self._envs[index], self.teams.size
        observations, infos = env.reset(seed=seed)
        self._acting[index] = self._born[index] = [name in env.agents for name in self._place_of]
        self._memory[index * size : (index + 1) * size] = self._returns[index] = 0
        self._note(index, {name: observations[name] for name in env.agents}, infos)

    def _note(self, index: int, observations: Mapping[str, Any], infos: Mapping[str, Any]) -> None:
        views = self._views[index]
        views.fill(0)
        for name, observation in observations.items():
            place, flat = self._place_of[name], np.asarray(spaces.flatten(self._sees[name], observation))
            views[place, : len(flat)] = flat
            mask = observation.get(_MASK) if isinstance(observation, Mapping) else None
            if (mask := infos.get(name, {}).get(_MASK) if mask is None else mask) is not None:
                counts = self._counts[name]
                for head, flags in enumerate(np.split(np.hstack(mask), np.cumsum(counts)[:-1])):
                    self._legal[index, place, head, : counts[head]] = flags
        space = self._state_space
        self._states[index] = (
            views.ravel() if space is None else np.asarray(spaces.flatten(space, self._envs[index].state()))
        )
