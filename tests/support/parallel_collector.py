"""Trajectories from any PettingZoo parallel environments, to check a learner on tasks with known results."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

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

_MASK_KEY = "action_mask"


class _Decision(NamedTuple):
    """The model's decision for some seats. All but `state` are on the CPU."""

    slots: Tensor
    log_prob: Tensor
    value: Tensor
    state: Tensor  # the recurrent state from which it was made


class ParallelCollector:
    """A collector for PettingZoo parallel environments, with a small model of its own.

    The agents of an environment are one team. They share the model, which is told each one's index in the team. A seat
    is `environment * team size + member`. The global state is `env.state()` if there is a `state_space`, and otherwise
    all the observations side by side.

    Attributes:
        actor: The model's actor, for a learner to train.
        teams: The size of a team and the width of the global state.
        env_steps: The steps that all the environments have taken.
        episodes: For each episode that has ended, its environment's index and the team's return.
    """

    def __init__(
        self, envs: Sequence[Any], seed: int, width: int = 64, recurrent: bool = True, device: torch.device = CPU
    ) -> None:
        self._envs = envs
        self._member_of = {name: member for member, name in enumerate(envs[0].possible_agents)}
        self._observation_spaces = {name: envs[0].observation_space(name) for name in self._member_of}
        self._action_spaces = {name: envs[0].action_space(name) for name in self._member_of}
        self._option_counts = {name: _option_counts(space) for name, space in self._action_spaces.items()}
        self._state_space = getattr(envs[0], "state_space", None)

        team_size = len(self._member_of)
        view_width = max(map(spaces.flatdim, self._observation_spaces.values()))
        state_width = team_size * view_width if self._state_space is None else spaces.flatdim(self._state_space)
        self.teams = TeamShape(team_size, state_width)

        # These hold the present moment, by environment and member. A vector is a view and then the member's one-hot.
        self._vectors = np.zeros((len(envs), team_size, view_width + team_size), np.float32)
        self._vectors[..., view_width:] = np.eye(team_size)
        self._views = self._vectors[..., :view_width]
        self._legal = self._all_options_open()
        self._is_acting = np.zeros((len(envs), team_size), bool)
        self._is_cut_off = np.zeros_like(self._is_acting)
        self._is_born = np.zeros_like(self._is_acting)
        self._global_states = np.zeros((len(envs), state_width), np.float32)
        self._returns = np.zeros(len(envs))

        _, _, num_heads, num_options = self._legal.shape
        model = seeded(seed, lambda: FlatModel(view_width + team_size, num_heads, num_options, width, recurrent))
        agent = Agent(network="", observation_store="tests.support.flat_model:FlatStore")
        policy = Policy(agent, model, RewardWrapper(WrapperSettings()), task_encoder="")
        self.actor = Actor(policy, np.zeros((1, 1)), 0, seed, device)
        self._recurrent_states = torch.zeros(len(envs) * team_size, model.state_size, device=device)
        self._rng = np.random.default_rng(seed)

        self.env_steps = 0
        self.episodes: list[tuple[int, float]] = []
        for index in range(len(envs)):
            self._reset(index, seed=derive_seed(seed, index) % 2**32)

    def _all_options_open(self) -> np.ndarray:
        """Return [environments, members, heads, options]. A head that a member lacks has a single option."""
        num_heads = max(map(len, self._option_counts.values()))
        num_options = max(map(max, self._option_counts.values()))
        legal = np.zeros((len(self._envs), self.teams.size, num_heads, num_options), bool)
        legal[..., 0] = True
        for name, member in self._member_of.items():
            for head, count in enumerate(self._option_counts[name]):
                legal[:, member, head, :count] = True
        return legal

    def collect(self, ticks: int, horizon: int) -> Trajectories:
        """Play for some ticks. An environment whose episode has ended takes one of them to start again."""
        rollout = Rollout(self._is_acting.size, horizon, CPU, self.teams.size)
        self.actor.store.clear()
        for _ in range(ticks):
            self._tick(rollout)
        seats = self._observing_seats()
        if len(seats):
            rollout.add_final(seats, self._decide(seats, advance=False).value)
        return rollout.trajectories(self.actor.store)

    def _observing_seats(self) -> Tensor:
        """Return the seats that act, and those that were just cut off and need only a value."""
        return torch.from_numpy(np.flatnonzero(self._is_acting | self._is_cut_off))

    def _tick(self, rollout: Rollout) -> None:
        was_acting = self._is_acting.copy()
        was_born = self._is_born.copy()
        states_before = torch.tensor(self._global_states)

        seats = self._observing_seats()
        slots = torch.zeros(was_acting.size, self._legal.shape[2], dtype=torch.int16)
        decision = None
        if len(seats):
            decision = self._decide(seats, advance=True)
            slots[seats] = decision.slots
        reward, terminated = self._step_all(slots)
        if decision is None:
            return

        acted = torch.from_numpy(was_acting.ravel())[seats]
        acting_seats = seats[acted]
        steps = RolloutSteps(
            slots=slots[acting_seats],
            log_prob=decision.log_prob[acted],
            reward=torch.from_numpy(reward[was_acting]),
            terminated=torch.from_numpy(terminated[was_acting]),
        )
        born = torch.from_numpy(was_born.ravel())[seats]
        rollout.add(RolloutObservations(seats, decision.value, acted), born, decision.state, steps)
        team = acting_seats // self.teams.size
        member = acting_seats % self.teams.size
        rollout.add_teams(team, member, states_before, torch.tensor(self._global_states))

    @torch.no_grad()
    def _decide(self, seats: Tensor, advance: bool) -> _Decision:
        store = self.actor.store
        assert isinstance(store, FlatStore)
        vectors = torch.from_numpy(self._vectors).flatten(0, 1)[seats]
        legal = torch.from_numpy(self._legal).flatten(0, 1)[seats]
        batch: Any = store.keep(vectors, legal, self.teams.size)

        state = self._recurrent_states[seats]
        output = self.actor.run(batch, state)
        if advance:
            self._recurrent_states[seats] = output.state
        draws = torch.from_numpy(self._rng.random(legal.shape[:2], np.float32)).to(self.actor.device)
        slots, log_prob = self.actor.behaviour(output).sample(draws)
        return _Decision(slots.short().cpu(), log_prob.cpu(), output.value.cpu(), state)

    def _step_all(self, slots: Tensor) -> tuple[np.ndarray, np.ndarray]:
        """Step or reset each environment. Return the rewards and the terminations, by environment and member."""
        self._is_cut_off[:] = False
        self._is_born[:] = False
        reward = np.zeros(self._is_acting.shape)
        terminated = np.zeros(self._is_acting.shape, bool)
        slots_by_env = slots.view(*self._is_acting.shape, -1).tolist()
        for index, is_acting in enumerate(self._is_acting.tolist()):
            members = {name: member for name, member in self._member_of.items() if is_acting[member]}
            if members:
                self._step(index, members, slots_by_env[index], reward[index], terminated[index])
            else:
                self._reset(index)
        return reward, terminated

    def _step(
        self, index: int, members: dict[str, int], slots: list[list[int]], reward: np.ndarray, terminated: np.ndarray
    ) -> None:
        """Step one environment with the actions of its living `members`, and fill in its `reward` and `terminated`."""
        env = self._envs[index]
        actions = {name: self._action(name, slots[member]) for name, member in members.items()}
        observations, rewards, terminations, truncations, infos = env.step(actions)
        for name in env.agents:
            if name not in members:
                raise UserError(
                    f"{name} joined in the middle of an episode. A team may lose members, but not gain any."
                )

        for name, member in members.items():
            reward[member] = rewards[name]
            terminated[member] = terminations[name]
            self._is_acting[index, member] = not (terminations[name] or truncations[name])
            self._is_cut_off[index, member] = truncations[name] and not terminations[name]
        self._observe(index, {name: observations[name] for name in members if not terminations[name]}, infos)

        self.env_steps += 1
        self._returns[index] += sum(rewards[name] for name in members)
        if not env.agents:
            self.episodes.append((index, float(self._returns[index])))

    def _action(self, name: str, slots: list[int]) -> Any:
        space = self._action_spaces[name]
        if isinstance(space, spaces.Discrete):
            return slots[0] + int(space.start)
        return slots[: len(space)] + space.start

    def _reset(self, index: int, seed: int | None = None) -> None:
        env = self._envs[index]
        observations, infos = env.reset(seed=seed)
        is_present = [name in env.agents for name in self._member_of]
        self._is_acting[index] = is_present
        self._is_born[index] = is_present
        self._recurrent_states[index * self.teams.size : (index + 1) * self.teams.size] = 0
        self._returns[index] = 0
        self._observe(index, {name: observations[name] for name in env.agents}, infos)

    def _observe(self, index: int, observations: Mapping[str, Any], infos: Mapping[str, Any]) -> None:
        """Take in one environment's observations, masks and global state."""
        views = self._views[index]
        views.fill(0)
        for name, observation in observations.items():
            member = self._member_of[name]
            flat = np.asarray(spaces.flatten(self._observation_spaces[name], observation))
            views[member, : len(flat)] = flat

            mask = _action_mask(observation, infos.get(name, {}))
            if mask is not None:
                counts = self._option_counts[name]
                for head, flags in enumerate(np.split(np.hstack(mask), np.cumsum(counts)[:-1])):
                    self._legal[index, member, head, : counts[head]] = flags

        if self._state_space is None:
            self._global_states[index] = views.ravel()
        else:
            self._global_states[index] = np.asarray(spaces.flatten(self._state_space, self._envs[index].state()))


def _option_counts(space: spaces.Space) -> list[int]:
    """Return the number of options in each head of an action space."""
    if isinstance(space, spaces.Discrete):
        return [int(space.n)]
    if isinstance(space, spaces.MultiDiscrete) and space.nvec.ndim == 1:
        return space.nvec.tolist()
    raise UserError(f"The learners need Discrete or flat MultiDiscrete actions, and these are {space}.")


def _action_mask(observation: Any, info: Mapping[str, Any]) -> Any:
    """Return an agent's mask from either of the places where PettingZoo allows one, or None."""
    if isinstance(observation, Mapping) and observation.get(_MASK_KEY) is not None:
        return observation[_MASK_KEY]
    return info.get(_MASK_KEY)
