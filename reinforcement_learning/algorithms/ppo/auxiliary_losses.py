"""A model's own losses, as a learner adds and logs them."""

from torch import Tensor

from agent_zoo.network import AuxiliaryLoss, Model, Transitions
from nmmo_common.errors import UserError


class AuxiliaryLosses:
    def __init__(self, model: Model) -> None:
        self._model, self._method = model, f"{type(model).__name__}.auxiliary_losses"
        self._names: list[str] | None = None

    def __call__(self, steps: Transitions, weight: Tensor) -> tuple[Tensor, dict[str, Tensor]]:
        """Their weighted sum, and each one's mean by the name that it is logged under. `weight` is 0 for padding."""
        losses = self._model.auxiliary_losses(steps)
        if not isinstance(losses, dict) or not all(isinstance(loss, AuxiliaryLoss) for loss in losses.values()):
            raise UserError(f'{self._method} should return a dict such as {{"name": AuxiliaryLoss(per_step, 0.1)}}.')
        if self._names not in (None, names := sorted(losses)):
            raise UserError(f"{self._method} gave {self._names} and then {names}. Give the same losses every time.")
        self._names, total, means = names, weight.new_zeros(()), {}
        for name in names:
            per_step, factor = losses[name]
            if per_step.shape != weight.shape:
                raise UserError(
                    f"The loss {name!r} of {self._method} has the shape {list(per_step.shape)}, and needs a number for "
                    f"each step, {list(weight.shape)}. Leave the mean to the learner, which knows the padding."
                )
            means[f"auxiliary/{name}"] = mean = (per_step.float().where(weight > 0, 0) * weight).sum()
            total = total + factor * mean
        return total, means
