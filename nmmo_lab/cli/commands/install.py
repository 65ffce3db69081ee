"""Install nmmo 2.1.2 or PufferLib 0.7.3 here. Each declares old versions that it does not need, which stops pip."""

import importlib.util
import shlex
import subprocess
import sys
from collections.abc import Sequence

from nmmo_common.errors import UserError
from nmmo_common.nmmo_version import NMMO_VERSION
from nmmo_lab.cli.arguments import Parser

# Each package takes two calls of `pip install`: what it really needs, and then itself without what it declares.
RECIPES = {
    "nmmo": (
        "scipy cython setuptools wheel imageio ordered-set psutil tqdm dill",
        f"--no-deps --no-build-isolation --ignore-requires-python nmmo=={NMMO_VERSION}",
    ),
    "pufferlib": ("cython setuptools wheel gym==0.23.0", "--no-deps --no-build-isolation pufferlib==0.7.3"),
}


def run(parser: Parser, arguments: Sequence[str]) -> None:
    parser.add_argument("package", choices=list(RECIPES))
    package = parser.read(arguments).package
    if importlib.util.find_spec("pip") is None:
        raise UserError(f"This Python has no pip. Add it with: {shlex.join([sys.executable, '-m', 'ensurepip'])}")
    for step in RECIPES[package]:
        command = [sys.executable, "-m", "pip", "install", "--quiet", *step.split()]
        if subprocess.run(command, check=False).returncode != 0:
            raise UserError(f"`pip install {step}` failed, as shown above. Building {package} needs a C compiler.")
    print(f"Installed {package}.")
