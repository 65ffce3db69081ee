"""Reward wrappers: an agent's shaping and its action filter, as array functions of frames."""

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


class RewardWrapper:
    """As it stands, nmmo's reward and no filter. Subclasses override `bonus` and `restrict`."""

    Settings: ClassVar[type[WrapperSettings]] = WrapperSettings
    needs_observer: ClassVar[tuple[str, ...]] = ()  # the settings of `observed_bonus`, which only training calls

    def __init__(self, settings: Any) -> None:
        self.settings = settings

    def set_tasks(self, vectors: np.ndarray) -> None:
        """Called before play, with the vector of each task that an agent's `task` can name."""

    def bonus(self, before: Frame, after: Frame) -> np.ndarray:
        """What to add to each agent's reward. The frames hold the same agents, a tick apart."""
        return np.zeros(len(after))

    def observed_bonus(self, store: Any, steps: "torch.Tensor", actions: "torch.Tensor") -> "torch.Tensor | float":
        """A bonus for `actions` that takes what the policy's observation store holds for `steps`."""
        return 0.0

    def restrict(self, frame: Frame, legal: ActionMask, previous_actions: np.ndarray) -> None:
        """Close options in `legal`. `previous_actions` is [agents, heads], and 0 at birth."""

    def reward(self, before: Frame, after: Frame) -> np.ndarray:
        """Return each agent's whole reward for the tick between two frames of the same agents."""
        return _total_reward(np, self.settings, after.agents, lambda: self.bonus(before, after))

    def reward_tensor(self, before: "TensorFrame", after: "TensorFrame") -> "torch.Tensor":
        """Return `reward` as a float64 tensor on the frames' device."""
        import torch

        reward = self.reward(before.numpy(), after.numpy())
        return torch.tensor(reward, dtype=torch.float64, device=after.device)

    def state_dict(self) -> dict[str, Any]:
        """What is saved with a run: as it stands, every attribute but the settings."""
        return {name: value for name, value in vars(self).items() if name != "settings" and not callable(value)}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        vars(self).update(state)


@functools.cache
def _weights(names: tuple[str, ...], values: tuple[float, ...], device: "torch.device | None") -> Any:
    record = np.array([values], np.dtype([(name, "f8") for name in names], align=True))
    if device is None:
        return record
    from nmmo_common.compute.tensors import RecordTensor

    return RecordTensor.of(record, device)


class CompiledRewards(RewardWrapper):
    """Its shaping and filter are the kernels BONUS and RESTRICT of `kernel_module`, so they can run on a GPU."""

    kernel_module: ClassVar[str]  # imported when needed, since reading the settings should not load Numba

    @property
    def kernels(self) -> ModuleType:
        return importlib.import_module(self.kernel_module)

    @property
    def is_compiled(self) -> bool:
        """False once a subclass puts NumPy code of its own around the kernels."""
        methods = ("bonus", "restrict", "reward")
        return all(getattr(getattr(self, name), "__func__", None) is getattr(CompiledRewards, name) for name in methods)

    def weights_on(self, device: "torch.device | None") -> Any:
        """The numbers and switches among the settings, as an array of one record."""
        numbers = {name: value for name, value in self.settings if isinstance(value, int | float)}
        return _weights(tuple(numbers), tuple(numbers.values()), device)

    def bonus(self, before: Frame, after: Frame) -> np.ndarray:
        bonus = np.zeros(len(after))
        self.kernels.BONUS(len(after), self.weights_on(None), before.arrays, after.arrays, bonus)
        return bonus

    def reward_tensor(self, before: "TensorFrame", after: "TensorFrame") -> "torch.Tensor":
        if not self.is_compiled:
            return super().reward_tensor(before, after)
        import torch

        return _total_reward(torch, self.settings, after.agents, lambda: self._bonus_tensor(before, after))

    def _bonus_tensor(self, before: "TensorFrame", after: "TensorFrame") -> "torch.Tensor":
        from nmmo_common.compute.tensors import launch_kernel

        bonus = after.agents["task_reward"].new_zeros(len(after))
        weights = self.weights_on(after.device)
        launch_kernel(self.kernels.BONUS, after.device, len(after), weights, before.arrays, after.arrays, bonus)
        return bonus

    def restrict(self, frame: Frame, legal: ActionMask, previous_actions: np.ndarray) -> None:
        frame = replace(frame, agents=frame.agents.copy())
        frame.agents["masks"] = legal.pack()
        self.kernels.RESTRICT(len(frame), self.weights_on(None), frame.arrays, previous_actions.astype(np.int32))
        legal.flags[:] = frame.legal().flags


class ExploreSettings(WrapperSettings):
    explore_bonus_weight: Number = 0.0
    """Reward for each kind of event that is new to the agent."""
    clip_unique_event: Count = Field(3, ge=0)
    """The most new events that are rewarded on one tick."""


class GivingSettings(WrapperSettings):
    disable_give: bool = True
    """Never give items or gold."""


def explore_bonus(frame: Frame, settings: ExploreSettings) -> np.ndarray:
    return settings.explore_bonus_weight * np.minimum(frame.agents["new_events"], float(settings.clip_unique_event))


def forbid_giving(legal: ActionMask) -> None:
    for head in (Head.GIVE_ITEM, Head.GIVE_TARGET, Head.GOLD_TARGET):
        legal[head][:, :-1] = False
    legal[Head.GOLD_AMOUNT][:, 1:] = False
