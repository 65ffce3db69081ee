"""PufferLib 0.7.3's emulation of our environment."""

import contextlib
import io
from typing import Any

from pettingzoo.utils import BaseParallelWrapper

from nmmo_common.errors import UserError

try:
    with contextlib.redirect_stderr(io.StringIO()):  # gym announces its retirement
        from pufferlib import emulation
except ImportError as error:
    raise UserError(f"This needs PufferLib ({error}). Install it with: nmmo-lab install pufferlib") from error


class _EverySeatInOrder(BaseParallelWrapper):
    """PufferLib builds its mask in the order of the infos, and would put the dead last."""

    def step(self, actions: Any) -> tuple[Any, ...]:
        *results, infos = self.env.step(actions)
        return *results, {agent: infos.get(agent, {}) for agent in self.possible_agents}


def emulated(env: Any) -> Any:
    return emulation.PettingZooPufferEnv(_EverySeatInOrder(env))
