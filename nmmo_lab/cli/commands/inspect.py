"""Say what a policy file is: ours, or one of upstream's."""

from collections.abc import Sequence
from pathlib import Path

import yaml

from nmmo_lab.cli.arguments import Parser


def run(parser: Parser, arguments: Sequence[str]) -> None:
    parser.add_argument("file", type=Path, metavar="FILE")
    parser.add_argument("-a", "--agent", action="append", default=[], help="the folder or import path of its agent")
    options = parser.read(arguments)

    from agent_zoo.core.policies.policy_file import POLICY_FORMAT, load_policy, policy_file_version, policy_metadata
    from agent_zoo.core.policies.upstream_policy import is_upstream_file

    policy = load_policy(options.file, options.agent)
    facts = {
        "format": "upstream's checkpoint"
        if is_upstream_file(options.file)
        else f"{POLICY_FORMAT} {policy_file_version(policy)}",
        "parameters": sum(parameter.numel() for parameter in policy.network.parameters()),
    }
    print(yaml.safe_dump(facts | policy_metadata(policy), sort_keys=False), end="")
