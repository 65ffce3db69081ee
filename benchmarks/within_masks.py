"""Copy a policy of adept, and hold the copy to nmmo's masks, so that `evaluate` can score it without further training.

python benchmarks/within_masks.py policies/adept.pt held/adept.pt
"""

import sys
from pathlib import Path

from agent_zoo.core.policies.policy_file import load_policy, save_policy

if __name__ == "__main__":
    source, target = map(Path, sys.argv[1:])
    policy = load_policy(source)
    policy.wrapper.settings = policy.wrapper.settings.model_copy(update={"within_masks": True})
    target.parent.mkdir(parents=True, exist_ok=True)
    save_policy(policy, target)
