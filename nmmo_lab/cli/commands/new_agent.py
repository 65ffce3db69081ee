"""Write a small, commented agent to agent_zoo/NAME in the working folder."""

import keyword
import shutil
from collections.abc import Sequence
from pathlib import Path

from agent_zoo.registry import CORE_FOLDER, ZOO_FOLDER, agent_names
from nmmo_common.errors import UserError
from nmmo_common.files import write_text
from nmmo_lab import agent_template
from nmmo_lab.cli.arguments import Parser
from nmmo_lab.config.files import RESERVED_NAMES


def run(parser: Parser, arguments: Sequence[str]) -> None:
    parser.add_argument("name", metavar="NAME", help="letters, digits and underscores")
    name = parser.read(arguments).name
    folder = Path(ZOO_FOLDER, name)
    if not name.isidentifier() or keyword.iskeyword(name):
        raise UserError(f"{name!r} cannot name a Python package. Use letters, digits and underscores, as in my_agent.")
    is_known_name = name in (*agent_names(), CORE_FOLDER, *RESERVED_NAMES)
    if is_known_name or folder.exists() or folder.with_suffix(".py").exists():
        raise UserError(f"The name {name} is taken. Choose another.")

    folder.mkdir(parents=True)
    try:
        for template in Path(agent_template.__file__).parent.glob("*.py"):
            write_text(folder / template.name, template.read_text(encoding="utf-8"))
    except OSError:
        shutil.rmtree(folder)  # Half an agent would keep the name taken.
        raise
    print(f"Wrote {folder}. Try it with: nmmo-lab train -a {name} --debug")
