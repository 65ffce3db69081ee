"""The agents, what they are built from, and their policy files.

An agent is a network, a reward wrapper and some default settings. Each has a folder here: `swift` and `adept` are
ours, and the other four are the published ones. The modules beside them are what you write an agent with. Start with
`registry.Agent`, then read network.py and rewards.py. `core/` is the machinery that makes any agent play.
"""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from nmmo_common.moved_modules import keep_old_import_paths

if TYPE_CHECKING:
    from agent_zoo.core.players.playable import PlayableAgent

keep_old_import_paths()


def load(
    path: str | Path, *, seed: int | None = None, device: str = "cpu", agents: Sequence[str] = ()
) -> "PlayableAgent":
    """Read a policy file, ours or upstream's, and return it ready to play.

    Args:
        path: The policy file.
        seed: Seeds the drawing of actions. Without it, each load plays differently.
        device: Where the network runs, such as "cpu" or "cuda".
        agents: The folders or import paths of your own agents, if the policy is of one.

    Returns:
        An agent that plays on nmmo's observations and on the batches of `vector_env`.

    Example:
        ```python
        agent = agent_zoo.load("policies/swift.pt", seed=0)
        env = nmmo_lab.parallel_env("heldout")
        observations, _ = env.reset(seed=1)
        observations, *_ = env.step(agent.act(observations))
        ```
    """
    # Imported here so that reading an agent's settings does not load torch.
    from agent_zoo.core.players.playable import PlayableAgent
    from agent_zoo.core.policies.policy_file import load_policy

    return PlayableAgent(load_policy(Path(path), agents), seed, device)
