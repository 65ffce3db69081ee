"""Reading YAML files that people have written, with limits on their size and plain messages for their mistakes."""

from pathlib import Path
from typing import Any

import yaml

from nmmo_common.errors import UserError

_MAX_VALUES = 100_000
_BYTES_PER_KILOBYTE = 1024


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


class _StrictLoader(yaml.SafeLoader):
    """A safe loader that also refuses a document that expands too far, and a key that is repeated."""

    def __init__(self, content: bytes) -> None:
        super().__init__(content)  # This decodes all of the content into `buffer`.
        # Text that is pasted from a web page often has no-break spaces.
        self.buffer = self.buffer.replace("\N{NO-BREAK SPACE}", " ")

    def construct_document(self, node: yaml.Node) -> Any:
        if _expands_too_far(node):
            raise yaml.MarkedYAMLError(problem=f"it expands to more than {_MAX_VALUES:,} values")
        return super().construct_document(node)

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        # Of a repeated key, YAML would silently keep the last value.
        seen = set()
        for key, _ in node.value:
            if isinstance(key, yaml.ScalarNode):
                if key.value in seen:
                    raise yaml.MarkedYAMLError(problem=f"{key.value!r} appears twice", problem_mark=key.start_mark)
                seen.add(key.value)
        return super().construct_mapping(node, deep)


def read_yaml(path: Path, kind: str, max_kilobytes: int) -> Any:
    """Return the contents of a YAML file, or raise a `UserError`. `kind` names the file, as in "config file"."""
    if not path.is_file():
        raise UserError(f"There is no {kind} {path}.")
    if path.stat().st_size > max_kilobytes * _BYTES_PER_KILOBYTE:
        raise UserError(f"{path} is too large for a {kind}. The limit is {max_kilobytes} KB.")
    try:
        return yaml.load(path.read_bytes(), _StrictLoader)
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
