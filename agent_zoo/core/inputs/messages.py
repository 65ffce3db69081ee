"""Adding to a `Batch` what each agent's teammates said."""

from dataclasses import replace

import torch
from torch import Tensor

from agent_zoo.batch import Batch
from agent_zoo.core.inputs.padding import pad_rows
from nmmo_sim.frame import HEARD_COLUMNS
from nmmo_sim.game import TEAMMATES_HEARD
from nmmo_sim.tensor_frame import TensorFrame


def with_messages(batch: Batch, frame: TensorFrame) -> Batch:
    """Return the batch of a frame's agents with `heard` filled in."""
    heard = pad_rows(_heard(frame), len(batch.seat))
    return replace(batch, heard=heard.to(batch.seat.device))


def _heard(frame: TensorFrame) -> Tensor:
    """Return nmmo's observation `Communication` for each agent, [agents, TEAMMATES_HEARD, HEARD_COLUMNS]."""
    row = torch.arange(TEAMMATES_HEARD, device=frame.device)
    is_teammate = row < frame.agents["heard_count"][:, None]
    # An empty row reads the first entity that anybody sees, and is then wiped.
    index = (frame.agents["heard_start"][:, None] + row) * is_teammate
    columns = torch.tensor(HEARD_COLUMNS, device=frame.device)
    teammates = frame.entities[frame.seen[index][..., None], columns]
    return teammates * is_teammate[..., None]
