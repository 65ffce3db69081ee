"""Convert one of upstream's checkpoints to a policy file that needs no code to load."""

from collections.abc import Sequence
from pathlib import Path

from nmmo_common.errors import UserError
from nmmo_common.files import rename_to_free_name
from nmmo_common.partial_files import partial_file
from nmmo_lab.cli.arguments import Parser


def run(parser: Parser, arguments: Sequence[str]) -> None:
    parser.add_argument("old", type=Path, metavar="OLD", help="upstream's .pt file")
    parser.add_argument("new", type=Path, metavar="NEW", help="the file to write")
    args = parser.read(arguments)
    name_is_taken = UserError(f"{args.new} already exists. Choose another name.")
    if args.new.exists():
        raise name_is_taken

    from agent_zoo.core.policies.policy_file import load_policy, save_policy

    policy = load_policy(args.old)
    args.new.parent.mkdir(parents=True, exist_ok=True)
    with partial_file(args.new) as partial:
        save_policy(policy, partial)
        if not rename_to_free_name(partial, [args.new]):
            raise name_is_taken
    print(f"Wrote {args.new}, a policy of {policy.agent.name}.")
