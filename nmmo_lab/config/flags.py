"""How a setting is spelt as a flag, and how a flag's text is read, for messages, studies and the command line."""

from collections.abc import Mapping
from typing import Any, get_args

from pydantic.fields import FieldInfo

from nmmo_lab.config.settings import RULES_SECTION
from nmmo_lab.hints import flag_words

_WORDS_FOR_UNSET = ("~", "null", "none")


def flag_name(section: str, key: str) -> str:
    """Return a setting's flag, such as --train.num-envs. The flags of the section `run` have no prefix."""
    name = key if section == "run" else f"{section}.{key}"
    return "--" + name.replace("_", "-")


def is_optional(field: FieldInfo) -> bool:
    """Return whether a setting can be unset."""
    return type(None) in get_args(field.annotation)


def none_if_unset(text: str) -> str | None:
    """Return None for ~, null or none, and otherwise the text."""
    return None if text.strip().lower() in _WORDS_FOR_UNSET else text


def read_value(field: FieldInfo, value: Any) -> Any:
    """Return a value as its setting's flag would pass it on, in which ~ unsets an optional setting."""
    return none_if_unset(value) if isinstance(value, str) and is_optional(field) else value


def as_flags(values: Mapping[str, Any]) -> list[str]:
    """Return the words of a command line that gives these values, whose keys are "section.key"."""
    words = []
    for name, value in values.items():
        section, _, key = name.partition(".")
        if name == "env.rules":
            words += as_flags({f"{RULES_SECTION}.{rule}": rule_value for rule, rule_value in value.items()})
        elif section == RULES_SECTION:
            words += ["--rule", f"{key}={_as_text(value)}"]
        else:
            words += flag_words(flag_name(section, key), _as_text(value))
    return words


def _as_text(value: Any) -> str:
    if value is None:
        return "~"
    if isinstance(value, list | tuple):
        return ",".join(map(str, value))
    return str(value)
