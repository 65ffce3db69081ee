"""The key under which compiled code is cached."""

import functools
import hashlib
import re
import sys
from pathlib import Path

_IMPORT = re.compile(rb"^\s*from ([\w.]+) import (\([^)]*\)|.*)|^\s*import ([\w.]+)", re.MULTILINE)


@functools.cache
def _imported_files(file: Path, root: Path) -> list[Path]:
    """Those under `root`. In `from a import b`, either `a` or `a.b` may be a module."""
    modules = []
    for package, names, module in _IMPORT.findall(file.read_bytes()):
        modules += [module or package, *(package + b"." + name for name in re.findall(rb"\w+", names))]
    paths = (root / f"{module.decode().replace('.', '/')}.py" for module in modules)
    return [path for path in paths if path.is_file()]


@functools.cache
def source_hash(module: str) -> str:
    """Changes with a module, or anything of ours that it imports. Numba alone watches only a kernel's own file."""
    first = Path(sys.modules[module].__file__ or "")
    root, files = first.parents[module.count(".")], [first]
    for file in files:
        files += [path for path in dict.fromkeys(_imported_files(file, root)) if path not in files]
    return hashlib.sha256(b"".join(path.read_bytes() for path in sorted(files))).hexdigest()
