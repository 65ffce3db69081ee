"""What a Python file's syntax tree tells: which modules it imports, and a hash that only a change of code changes."""

import ast
import functools
import hashlib
from collections.abc import Iterator
from typing import Any, NamedTuple

_IMPORT_FUNCTIONS = ("import_module", "__import__")
_FALSE_ON_IMPORT = ("__name__ == '__main__'", "TYPE_CHECKING", "typing.TYPE_CHECKING")
_FIELDS_WITHOUT_EFFECT = ("ctx", "kind", "type_comment", "type_ignores")


class Syntax(NamedTuple):
    """What was read from a file.

    Attributes:
        digest: A hash of its code, or None if it has none. Comments, docstrings, layout, line endings and the version
            of Python do not count, and nor does a block that an import never runs.
        imports: The names that it may import as modules, even inside functions. A relative one keeps its leading dots.
        computes_imports: Whether it also imports a name that is known only when it runs.
    """

    digest: str | None
    imports: tuple[str, ...] = ()
    computes_imports: bool = False


@functools.lru_cache(maxsize=1024)
def read_syntax(content: bytes) -> Syntax:
    """Return what the bytes of a Python file tell. A file that cannot be parsed is known by its lines."""
    try:
        tree = ast.parse(content)
    except (SyntaxError, ValueError):
        return Syntax(hashlib.sha256(b"\n".join(content.splitlines())).hexdigest())

    nodes = list(_nodes_that_run(tree))
    imports = [name for node in nodes for name in _imported_names(node)]
    computes_imports = any(_is_import_call(node) and not _imported_names(node) for node in nodes)
    outline = ascii([_outline(node) for node in nodes])
    digest = hashlib.sha256(outline.encode()).hexdigest() if _fields(tree) else None
    return Syntax(digest, tuple(imports), computes_imports)


def _does_nothing(node: Any) -> bool:
    if isinstance(node, ast.If):
        return not node.orelse and ast.unparse(node.test) in _FALSE_ON_IMPORT
    is_docstring = isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)
    return is_docstring or isinstance(node, ast.Pass)


def _fields(node: ast.AST) -> dict[str, list[Any]]:
    """Return a node's fields, each as a list. Empty ones are left out, since each version of Python adds some."""
    if isinstance(node, ast.Constant):
        return {"value": [node.value]}
    fields = {}
    for name, value in ast.iter_fields(node):
        if value is None or name in _FIELDS_WITHOUT_EFFECT:
            continue
        items = [item for item in (value if isinstance(value, list) else [value]) if not _does_nothing(item)]
        if isinstance(node, ast.JoinedStr):  # Some versions put empty text among the parts of an f-string.
            items = [item for item in items if not (isinstance(item, ast.Constant) and item.value == "")]
        if items:
            fields[name] = items
    return dict(sorted(fields.items()))


def _nodes_that_run(tree: ast.AST) -> Iterator[ast.AST]:
    unread = [tree]
    while unread:
        node = unread.pop()
        yield node
        unread += [item for items in _fields(node).values() for item in items if isinstance(item, ast.AST)]


def _outline(node: ast.AST) -> tuple[str, dict[str, list[Any]]]:
    """Return a node's kind and fields, with a mark in place of each child. The outlines in order give back the tree."""
    fields = {
        name: [() if isinstance(item, ast.AST) else item for item in items] for name, items in _fields(node).items()
    }
    return type(node).__name__, fields


def _is_import_call(node: ast.AST) -> bool:
    if not isinstance(node, ast.Call):
        return False
    function_name = getattr(node.func, "attr", None) or getattr(node.func, "id", None)
    return function_name in _IMPORT_FUNCTIONS


def _imported_names(node: ast.AST) -> list[str]:
    match node:
        case ast.Import(names=aliases):
            return [alias.name for alias in aliases]
        case ast.ImportFrom(module=module, names=aliases, level=level):
            # In `from a import b`, the name `b` is either defined in `a` or is a module of its own.
            source = "." * level + (module or "")
            prefix = f"{source}." if module else source
            return [source, *(prefix + alias.name for alias in aliases)]
        case ast.Call(args=[ast.Constant(value=str(name)), *_]) if _is_import_call(node):
            return [name]
    return []
