"""Reward wrappers, which give an agent its reward shaping and its action filter as functions of frames.

A step's reward is the sum of three parts, which `_total_reward` adds up:

- nmmo's reward, which is the change in the task's progress, or -1 for dying;
- the wrapper's `bonus`;
- the outcome of a game that has just been decided, times `outcome_weight`.

In training, the collector also adds `opponent_bonus`, what the settings pay for the deaths of opponents, and
`observed_bonus` if the wrapper sets `needs_observer`. With `use_custom_reward` off, the reward is the change in
progress alone, and 0 for an agent that died.

torch and Numba are imported only where they are used, because `--help` reads the wrappers' settings.
"""

import functools
import importlib
from collections.abc import Callable
from dataclasses import replace
from types import ModuleType
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
from pydantic import Field

from agent_zoo.settings import WrapperSettings
from nmmo_sim.actions import ActionMask, Head
from nmmo_sim.frame import Frame
from nmmo_sim.settings import Count, Number

if TYPE_CHECKING:
    import torch

    from nmmo_sim.tensor_frame import TensorFrame


class RewardWrapper:
    """The base class of reward shaping and action filters. As it stands, it gives nmmo's reward and filters nothing.

    Override `bonus` and `restrict`. Whatever a wrapper keeps in its attributes is saved with the run.

    Attributes:
        Settings: The class of its `reward_wrapper` section.
        settings: The values of those settings.
        needs_observer: The names of the settings that `observed_bonus` uses. Only training calls that method.

    Example:
        ```python
        class Rewards(RewardWrapper):
            class Settings(WrapperSettings):
                depth_bonus: float = 0.02

            def bonus(self, before, after):
                return self.settings.depth_bonus * (after.agents["exploration"] - before.agents["exploration"])
        ```
    """

    Settings: ClassVar[type[WrapperSettings]] = WrapperSettings
    needs_observer: ClassVar[tuple[str, ...]] = ()

    def __init__(self, settings: Any) -> None:
        self.settings = settings

    def set_tasks(self, vectors: np.ndarray) -> None:
        """Receive, before play, the vector of each task that an agent's `task` can name."""

    def bonus(self, before: Frame, after: Frame) -> np.ndarray:
        """Return what to add to each agent's reward.

        Args:
            before: The agents that acted.
            after: The same agents in the same order, a tick later.

        Returns:
            [agents].
        """
        return np.zeros(len(after))

    def opponent_bonus(self, before: Frame, after: Frame, opponents: Frame) -> np.ndarray:
        """Return a further bonus, which may depend on how the pool's opponents fare. Only training calls this.

        Args:
            before: The learner's agents that acted.
            after: The same agents in the same order, a tick later.
            opponents: The opponents' agents in all the worlds on that later tick, with those that have just died.
                It is empty if there are none.

        Returns:
            [agents].

        Example:
            Pay each agent for every opponent that has died in its world:

            ```python
            def opponent_bonus(self, before, after, opponents):
                worlds_of_dead = opponents.agents["world"][opponents.agents["died"]]
                return 0.1 * (after.agents["world"][:, None] == worlds_of_dead).sum(axis=1)
            ```
        """
        return np.zeros(len(after))

    def observed_bonus(self, store: Any, steps: "torch.Tensor", actions: "torch.Tensor") -> "torch.Tensor | float":
        """Return a further bonus for `actions`, from what the policy's observation store holds for those `steps`."""
        return 0.0

    def restrict(self, frame: Frame, legal: ActionMask, previous_actions: np.ndarray) -> None:
        """Close the options that the agents should not take.

        Args:
            frame: The agents that are about to act.
            legal: Their legal options, to be changed in place. `legal[head]` is [agents, options].
            previous_actions: [agents, heads]. What each played on the last tick, or 0 at birth.
        """

    def reward(self, before: Frame, after: Frame) -> np.ndarray:
        """Return each agent's whole reward for the tick between two frames of the same agents."""
        return _total_reward(np, self.settings, after.agents, lambda: self.bonus(before, after))

    def reward_tensor(self, before: "TensorFrame", after: "TensorFrame") -> "torch.Tensor":
        """Return `reward` as a float64 tensor on the frames' device."""
        import torch

        reward = self.reward(before.numpy(), after.numpy())
        return torch.tensor(reward, dtype=torch.float64, device=after.device)

    def state_dict(self) -> dict[str, Any]:
        """Return what is saved with a run: by default, every attribute but the settings and functions."""
        return {name: value for name, value in vars(self).items() if name != "settings" and not callable(value)}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        """Restore what `state_dict` returned."""
        vars(self).update(state)


def _total_reward(arrays: ModuleType, settings: WrapperSettings, agents: Any, bonus: Callable[[], Any]) -> Any:
    """Return nmmo's reward, plus the shaping, plus the weighted outcome of a decided game.

    Args:
        arrays: `numpy` or `torch`, whichever holds the agents' records.
        settings: The wrapper's settings.
        agents: The agents' records after the tick.
        bonus: Computes the shaping. It is not called if the settings turn the shaping off.
    """
    died = agents["died"]
    progress = agents["task_reward"]
    if not settings.use_custom_reward:
        return arrays.where(died, 0.0, progress)

    # An agent that dies as its game is lost pays for the death alone.
    outcome = arrays.where(died, agents["outcome"].clip(min=0), agents["outcome"])
    nmmo_reward = arrays.where(died | agents["revived"], -1.0, progress)
    shaped = nmmo_reward + bonus()
    if arrays is np:
        return shaped + settings.outcome_weight * outcome
    return shaped.add_(outcome, alpha=settings.outcome_weight)  # The same sum, in one launch on a GPU.


class CompiledRewards(RewardWrapper):
    """A reward wrapper whose shaping and filter are kernels, so that frames can stay on a GPU.

    Attributes:
        kernel_module: The name of the module that defines the kernels `BONUS` and `RESTRICT`.
    """

    kernel_module: ClassVar[str]

    @property
    def kernels(self) -> ModuleType:
        return importlib.import_module(self.kernel_module)

    @property
    def is_compiled(self) -> bool:
        """Whether the kernels are all that it runs. A subclass or an instance may put NumPy code around them."""
        for name in ("bonus", "restrict", "reward"):
            function = getattr(getattr(self, name), "__func__", None)
            if function is not getattr(CompiledRewards, name):
                return False
        return True

    def weights_on(self, device: "torch.device | None") -> Any:
        """Return the numbers and switches among the settings as an array of one record, which a kernel can read.

        Without a device, it is a NumPy array.
        """
        numbers = {name: value for name, value in vars(self.settings).items() if isinstance(value, (int, float))}
        return _record_of(tuple(numbers), tuple(numbers.values()), device)

    def bonus(self, before: Frame, after: Frame) -> np.ndarray:
        bonus = np.zeros(len(after))
        self.kernels.BONUS(len(after), self.weights_on(None), before.arrays, after.arrays, bonus)
        return bonus

    def restrict(self, frame: Frame, legal: ActionMask, previous_actions: np.ndarray) -> None:
        # The kernel changes the packed masks in the agents' records, so it is given a copy of those.
        frame = replace(frame, agents=frame.agents.copy())
        frame.agents["masks"] = legal.pack()
        self.kernels.RESTRICT(len(frame), self.weights_on(None), frame.arrays, previous_actions.astype(np.int32))
        legal.flags[:] = frame.legal().flags

    def reward_tensor(self, before: "TensorFrame", after: "TensorFrame") -> "torch.Tensor":
        import torch

        if not self.is_compiled:
            return super().reward_tensor(before, after)
        return _total_reward(torch, self.settings, after.agents, lambda: self._bonus_tensor(before, after))

    def _bonus_tensor(self, before: "TensorFrame", after: "TensorFrame") -> "torch.Tensor":
        from nmmo_common.compute.tensors import launch_kernel

        bonus = after.agents["task_reward"].new_zeros(len(after))
        weights = self.weights_on(after.device)
        launch_kernel(self.kernels.BONUS, after.device, len(after), weights, before.arrays, after.arrays, bonus)
        return bonus


@functools.cache
def _record_of(names: tuple[str, ...], values: tuple[float, ...], device: "torch.device | None") -> Any:
    """Return an array of one record with these float64 fields. The cache saves uploading it on every tick."""
    dtype = np.dtype([(name, "f8") for name in names], align=True)
    record = np.array([values], dtype)
    if device is None:
        return record
    from nmmo_common.compute.tensors import RecordTensor

    return RecordTensor.of(record, device)


# These two have no docstring, because `--help` would show it in place of the section's own.
class ExploreSettings(WrapperSettings):
    explore_bonus_weight: Number = 0.0
    """Reward for each kind of event that is new to the agent."""
    clip_unique_event: Count = Field(3, ge=0)
    """The most new events that are rewarded on one tick."""


class GivingSettings(WrapperSettings):
    disable_give: bool = True
    """Never give items or gold."""


def explore_bonus(frame: Frame, settings: ExploreSettings) -> np.ndarray:
    """Return the published agents' reward for kinds of event that are new to an agent.

    Args:
        frame: The agents after the tick.
        settings: The weight, and the limit for one tick.

    Returns:
        [agents].

    Example:
        ```python
        def bonus(self, before, after):
            return explore_bonus(after, self.settings)
        ```
    """
    new_events = np.minimum(frame.agents["new_events"], float(settings.clip_unique_event))
    return settings.explore_bonus_weight * new_events


def forbid_giving(legal: ActionMask) -> None:
    """Close every option that gives away an item or gold, as takeru and yaofeng do.

    Example:
        ```python
        def restrict(self, frame, legal, previous_actions):
            forbid_giving(legal)
        ```
    """
    # A pointing head's last option is to do nothing. The amount has no such option, and keeps its first.
    for head in (Head.GIVE_ITEM, Head.GIVE_TARGET, Head.GOLD_TARGET):
        legal[head][:, :-1] = False
    legal[Head.GOLD_AMOUNT][:, 1:] = False
