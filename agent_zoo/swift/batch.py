"""The input that swift's observer makes and its network reads. adept's has the same form, with more features."""

from dataclasses import dataclass

from torch import Tensor

from agent_zoo.batch import PolicyInput


@dataclass(frozen=True)
class SwiftBatch(PolicyInput):
    """The float32 features of N agents, and of each option that they can choose."""

    own: Tensor  # [N, own width]
    moves: Tensor  # [N, directions, move width]
    styles: Tensor  # [N, attack styles, style width]
    rows: Tensor  # [rows, row width]: the items and entities that a pointing head can choose
