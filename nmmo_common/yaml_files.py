"""Reading YAML as people save it, within limits."""

from pathlib import Path
from typing import Any

import yaml

from nmmo_common.errors import UserError

_MAX_VALUES = 100_000


class _Loader(yaml.SafeLoader):
    """Refuses a repeated key, of which YAML would silently keep the last, and aliases that multiply."""

    def __init__(self, content: bytes) -> None:
        super().__init__(content)  # decodes all of it
        self.buffer = self.buffer.replace("\N{NO-BREAK SPACE}", " ")  # as pasted from a web page

    def construct_document(self, node: yaml.Node) -> Any:
        waiting = [node]
        for _ in range(_MAX_VALUES):
            if not waiting:
                return super().construct_document(node)
            part = waiting.pop()
            if isinstance(part, yaml.MappingNode):
                waiting += [child for pair in part.value for child in pair]
            elif isinstance(part, yaml.SequenceNode):
                waiting += part.value
            if len(waiting) > _MAX_VALUES:
                break
        raise yaml.MarkedYAMLError(problem=f"it expands to more than {_MAX_VALUES:,} values")

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        seen = set()
        for key, _ in node.value:
            if isinstance(key, yaml.ScalarNode):
                if key.value in seen:
                    raise yaml.MarkedYAMLError(problem=f"{key.value!r} appears twice", problem_mark=key.start_mark)
                seen.add(key.value)
        return super().construct_mapping(node, deep)


def read_yaml(path: Path, kind: str, max_kilobytes: int) -> Any:
    if not path.is_file():
        raise UserError(f"There is no {kind} {path}.")
    if path.stat().st_size > max_kilobytes << 10:
        raise UserError(f"{path} is too large for a {kind}. The limit is {max_kilobytes} KB.")
    try:
        return yaml.load(path.read_bytes(), _Loader)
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
