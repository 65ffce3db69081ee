"""A model's own losses, which PPO adds to its objective and logs under `losses/auxiliary/`."""

from typing import Any

from torch import Tensor

from agent_zoo.network import AuxiliaryLoss, Model, Transitions
from nmmo_common.errors import UserError
from reinforcement_learning.losses import weighted_mean


class AuxiliaryLosses:
    """Calls a model's `auxiliary_losses`, which is a user's code, and checks and averages what it returns."""

    def __init__(self, model: Model) -> None:
        self._model = model
        self._method_name = f"{type(model).__name__}.auxiliary_losses"
        self._names: list[str] | None = None  # those of the first call

    def __call__(self, steps: Transitions, weight: Tensor) -> tuple[Tensor, dict[str, Tensor]]:
        """Return the losses' weighted sum, and each one's mean by the name that it is logged under.

        Args:
            steps: A minibatch, with the model's output on it and what followed each step.
            weight: [steps] Each step's weight in a mean, which is 0 for padding.
        """
        losses = self._model.auxiliary_losses(steps)
        self._check_names(losses)

        total = weight.new_zeros(())
        means = {}
        for name in sorted(losses):
            per_step, coefficient = losses[name]
            if per_step.shape != weight.shape:
                raise UserError(
                    f"The loss {name!r} of {self._method_name} has the shape {list(per_step.shape)}, and needs a "
                    f"number for each step, {list(weight.shape)}. Leave the mean to the learner, which knows the "
                    "padding."
                )
            # A loss may be NaN on padding, which a weight of 0 would not remove.
            mean = weighted_mean(per_step.float().where(weight > 0, 0), weight)
            means[f"auxiliary/{name}"] = mean
            total = total + coefficient * mean
        return total, means

    def _check_names(self, losses: Any) -> None:
        """Refuse anything but a dict of `AuxiliaryLoss`, with the same names in every call."""
        if not isinstance(losses, dict) or not all(isinstance(loss, AuxiliaryLoss) for loss in losses.values()):
            raise UserError(
                f'{self._method_name} should return a dict such as {{"name": AuxiliaryLoss(per_step, 0.1)}}.'
            )
        names = sorted(losses)
        if self._names is not None and names != self._names:
            raise UserError(
                f"{self._method_name} gave {self._names} and then {names}. Give the same losses every time."
            )
        self._names = names
