"""Say what a policy file is: ours, or one of upstream's."""

from collections.abc import Sequence
from pathlib import Path

import yaml

from nmmo_lab.cli.arguments import Parser


def run(parser: Parser, arguments: Sequence[str]) -> None:
    parser.add_argument(
        "file", type=Path, metavar="FILE", help="a policy file, or a built-in policy such as builtin:adept"
    )
    parser.add_argument("-a", "--agent", action="append", default=[], help="the folder or import path of its agent")
    args = parser.read(arguments)

    from agent_zoo.core.policies.builtin import locate_policy
    from agent_zoo.core.policies.policy_file import POLICY_FORMAT, load_policy, policy_file_version, policy_metadata
    from agent_zoo.core.policies.upstream_policy import is_upstream_file

    policy = load_policy(args.file, args.agent)
    if is_upstream_file(locate_policy(args.file)):
        file_format = "upstream's checkpoint"
    else:
        file_format = f"{POLICY_FORMAT} {policy_file_version(policy)}"
    num_parameters = sum(parameter.numel() for parameter in policy.network.parameters())
    facts = {"format": file_format, "parameters": num_parameters} | policy_metadata(policy)
    print(yaml.safe_dump(facts, sort_keys=False), end="")
