"""Reading YAML files that people have written, with limits on their size and plain messages, and writing our own.

PyYAML follows YAML 1.1, in which 0050 is octal, 1:30 is 90 and 2024-01-31 is a date. Here these are passed on as text,
as a flag's value is, and whatever takes them reads a decimal number or refuses them.
"""

import re
from collections.abc import Collection
from pathlib import Path
from typing import Any

import yaml

from nmmo_common.errors import UserError

_MAX_VALUES = 100_000
_BYTES_PER_KILOBYTE = 1024
_NO_BREAK_SPACE = "\N{NO-BREAK SPACE}"

_TAG = "tag:yaml.org,2002:"
_OCTAL_OR_BASE_60 = re.compile(r"[-+]?0[\d_]+|.*:.*")


def _expands_too_far(document: yaml.Node) -> bool:
    """Return whether a document reaches `_MAX_VALUES` values once its aliases are followed.

    Aliases of aliases multiply, so a small file can stand for billions of values.
    """
    waiting = [document]
    for _ in range(_MAX_VALUES):
        if not waiting:
            return False
        node = waiting.pop()
        if isinstance(node, yaml.MappingNode):
            waiting += [child for key_and_value in node.value for child in key_and_value]
        elif isinstance(node, yaml.SequenceNode):
            waiting += node.value
        if len(waiting) > _MAX_VALUES:
            break
    return True


def _as_written(node: yaml.Node) -> yaml.Node:
    """Return a scalar as text. Null, a list or a mapping is returned as it is."""
    if not isinstance(node, yaml.ScalarNode) or node.tag == f"{_TAG}null":
        return node
    return yaml.ScalarNode(f"{_TAG}str", node.value, node.start_mark, node.end_mark)


class _StrictLoader(yaml.SafeLoader):
    """A safe loader that also refuses a document that expands too far, and a key that is repeated."""

    def __init__(self, content: bytes, text_keys: Collection[str]) -> None:
        super().__init__(content)  # This decodes all of the content into `buffer`.
        # Text that is pasted from a web page often has no-break spaces.
        self.buffer = self.buffer.replace(_NO_BREAK_SPACE, " ")
        self._text_keys = text_keys

    def construct_object(self, node: yaml.Node, deep: bool = False) -> Any:
        is_number = node.tag in (f"{_TAG}int", f"{_TAG}float")
        is_misleading = is_number and _OCTAL_OR_BASE_60.fullmatch(str(node.value))
        if is_misleading or node.tag in (f"{_TAG}timestamp", f"{_TAG}value"):
            node = _as_written(node)
        return super().construct_object(node, deep)

    def construct_document(self, node: yaml.Node) -> Any:
        if _expands_too_far(node):
            raise yaml.MarkedYAMLError(problem=f"it expands to more than {_MAX_VALUES:,} values")
        return super().construct_document(node)

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        if not isinstance(node, yaml.MappingNode):  # PyYAML refuses this, as for a list with the tag !!map.
            return super().construct_mapping(node, deep)

        # Of a repeated key, YAML would silently keep the last value.
        seen = set()
        for key, _ in node.value:
            if isinstance(key, yaml.ScalarNode):
                if key.value in seen:
                    raise yaml.MarkedYAMLError(problem=f"{key.value!r} appears twice", problem_mark=key.start_mark)
                seen.add(key.value)

        self.flatten_mapping(node)  # This brings in the entries of any `<<: *alias`.
        entries = [self._with_text_as_written(key, value) for key, value in node.value]
        return super().construct_mapping(yaml.MappingNode(node.tag, entries, node.start_mark, node.end_mark), deep)

    def _with_text_as_written(self, key: yaml.Node, value: yaml.Node) -> tuple[yaml.Node, yaml.Node]:
        """Return an entry in which neither a key such as `no` nor the value of a text key is taken for another type."""
        if key.tag == f"{_TAG}bool":
            key = _as_written(key)
        if isinstance(key, yaml.ScalarNode) and key.value.replace("-", "_") in self._text_keys:
            value = _as_written(value)
        return key, value


def read_yaml(path: Path, kind: str, max_kilobytes: int, text_keys: Collection[str] = ()) -> Any:
    """Return the contents of a YAML file, or raise a `UserError`.

    Args:
        path: The file.
        kind: What messages call it, as in "config file".
        max_kilobytes: The size above which it is refused.
        text_keys: The keys, at any depth, whose value is a name. So `1.10` or `no` stays as it was written.
    """
    if not path.is_file():
        raise UserError(f"There is no {kind} {path}.")
    if path.stat().st_size > max_kilobytes * _BYTES_PER_KILOBYTE:
        raise UserError(f"{path} is too large for a {kind}. The limit is {max_kilobytes} KB.")
    try:
        return _StrictLoader(path.read_bytes(), text_keys).get_single_data()
    except yaml.reader.ReaderError as error:
        raise UserError(
            f"{path} cannot be read as text, at position {error.position}: {error.reason}. Save it as UTF-8."
        ) from None
    except yaml.MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        hint = " Indent with spaces, not tabs." if "'\\t'" in str(error.problem) else ""
        raise UserError(f"{path}{line}: not valid YAML: {error.problem}.{hint}") from None
    except (yaml.YAMLError, ValueError, RecursionError) as error:
        raise UserError(f"{path} is not valid YAML: {str(error).splitlines()[0]}.") from None


def to_yaml(content: Any) -> str:
    """Return YAML that `read_yaml` reads as `content`, with its keys in order."""
    # `read_yaml` takes a no-break space for a space, and YAML takes U+0085 for a line break, unless they are escaped.
    text = yaml.safe_dump(content, sort_keys=False, allow_unicode=True)
    if _NO_BREAK_SPACE in text or "\x85" in text:
        return yaml.safe_dump(content, sort_keys=False, allow_unicode=False)
    return text
