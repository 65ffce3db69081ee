"""Copy a policy of adept, and make the copy keep to nmmo's action masks, to measure what that costs without retraining.

python benchmarks/within_masks.py policies/adept.pt held/adept.pt
nmmo-lab evaluate held pve
"""

import argparse
from pathlib import Path

from agent_zoo.core.policies.policy_file import load_policy, save_policy


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("source", type=Path, help="the policy file")
    parser.add_argument("target", type=Path, help="the copy to write")
    options = parser.parse_args()

    policy = load_policy(options.source)
    policy.wrapper.settings = policy.wrapper.settings.model_copy(update={"within_masks": True})
    options.target.parent.mkdir(parents=True, exist_ok=True)
    save_policy(policy, options.target)


if __name__ == "__main__":
    main()
