"""An environment in PufferLib 0.7.3's emulation, which flattens its observations and actions."""

import contextlib
import io
from typing import Any

from pettingzoo.utils import BaseParallelWrapper

from nmmo_common.errors import UserError

try:
    # PufferLib imports gym, which prints a notice of its own retirement.
    with contextlib.redirect_stderr(io.StringIO()):
        from pufferlib import emulation
except ImportError as error:
    raise UserError(f"This needs PufferLib ({error}). Install it with: nmmo-lab install pufferlib") from error


class _InfoForEverySeat(BaseParallelWrapper):
    """A wrapper that gives an info for every agent, living or not, in the order of their ids.

    PufferLib builds its mask of the living in the order of the infos, and would otherwise put the dead last.
    """

    def step(self, actions: Any) -> tuple[Any, ...]:
        observations, rewards, terminated, truncated, infos = self.env.step(actions)
        all_infos = {agent: infos.get(agent, {}) for agent in self.possible_agents}
        return observations, rewards, terminated, truncated, all_infos


def emulated(env: Any) -> Any:
    """Return a PettingZoo `ParallelEnv` as a `PettingZooPufferEnv`."""
    return emulation.PettingZooPufferEnv(_InfoForEverySeat(env))
