"""The engine behind the interfaces that other trainers take: PettingZoo's, arrays, RLlib's and PufferLib's.

Start with `arena.py`, the worlds that all the environments step, and then `parallel.py`, the simplest of those.

- Environments: `parallel.py` and `teams.py`, which share `one_world.py`; `vector.py`; and `real.py`, a real `nmmo.Env`.
- What they share: `spaces.py` has the Gymnasium spaces, and `checks.py` reads what callers pass in.
- Other libraries: `wrappers.py` for TorchRL and SuperSuit, `rllib_*.py` for RLlib, and `puffer*.py` for PufferLib.

A PettingZoo step goes from `ParallelEnv.step`, which turns each agent's action into a row of integers, through
`Arena.step` to the engine's `Worlds.step`. The arena applies a reward wrapper, if one is named, to the frame that comes
back, and `nmmo_sim/padded.py` lays that frame out as nmmo's observations.

No environment needs torch. Only the two networks, in `rllib_module.py` and `puffer_policy.py`, import it.
"""

from nmmo_lab.own_packages import PACKAGES_OF_ENVIRONMENTS, use_own_packages

use_own_packages(PACKAGES_OF_ENVIRONMENTS, warn=True)
