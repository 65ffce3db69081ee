"""Write the files that the code already knows: config.yaml, and the reference pages of settings and of commands.

Run it with `make docs` after changing a setting or a flag. tests/test_reference.py fails while a file is stale.
"""

import argparse
import contextlib
import re
import tempfile
import textwrap
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any, Literal, NoReturn, get_args, get_origin

from pydantic.fields import FieldInfo

from agent_zoo.registry import BUILTIN_AGENTS, Agent, find_agent
from nmmo_lab.cli.arguments import Parser
from nmmo_lab.cli.dispatch import COMMANDS, command_module
from nmmo_lab.config.files import default_config
from nmmo_lab.config.settings import entries, sections_of
from nmmo_sim.settings import Section
from reinforcement_learning.algorithms.learners import builtin_learners

ROOT = Path(__file__).parents[1]
LINE_WIDTH = 120

NOTICE = "<!-- Written by scripts/write_reference.py. Change the code or that script, and run `make docs`. -->"

SETTINGS_INTRODUCTION = """\
# Settings

This page lists every setting of a training run. You can give one in three ways:

| Where | Example |
|---|---|
| As a flag, with hyphens or underscores | `--train.learning-rate 3e-4` |
| In a [config file](formats.md#config-files) | `train: {learning_rate: 3.0e-4}` |
| As a keyword of [`nmmo_lab.train`](python.md#training-and-results) | `train={"learning_rate": 3e-4}` |

The flags of the section `run` have no prefix, as in `--learner mappo`. A boolean is turned off as in
`--train.no-anneal-lr`. The value `~` unsets a setting, a list is written as `0,0,1`, and a whole number may be written
as `1e7`. The entries of `env.rules` are given one at a time, as `--rule NAME=VALUE`.

The defaults below hold unless the agent has [a value of its own](#agents). `nmmo-lab train -a AGENT --help` shows the
defaults of one agent, and [the guide to training](../guide/training.md) says which source of values overrides which."""

AGENTS_INTRODUCTION = """\
## Agents

An agent replaces some defaults, and may add settings to `policy` and `reward_wrapper`. A preset is a further set of its
values for one kind of hardware, which `--preset` chooses. An empty cell under a preset means that the value stays the
agent's. The presets `cpu` and `published` change nothing unless they have a column."""

COMMANDS_INTRODUCTION = """\
# Commands

This page lists every command and flag. Run a command as `nmmo-lab COMMAND` or as `python -m nmmo_lab COMMAND`, and add
`--help` to see its flags. A command exits with 0 if it succeeds, with 2 and a message if it refuses its input, and with
128 plus the signal's number if a signal stops it."""

UPSTREAM_SCRIPTS = """\
The repository also has the scripts of Neural MMO's own baselines, each of which runs a command with the same flags:

| Script | Command |
|---|---|
| `train.py` | `nmmo-lab train` |
| `evaluate.py` | `nmmo-lab evaluate` |
| `analysis/proc_eval_result.py` | `nmmo-lab summarize` |
| `analysis/run_task_conditioning.py` | `nmmo-lab condition` |
| `analysis/proc_task_cond_result.py` | `nmmo-lab behaviour` |"""

# These commands have other flags after each of these first arguments.
VARIANTS_OF_COMMAND = {"bench": ("engine", "train")}

TYPE_NAMES = {
    bool: "true or false",
    int: "whole number",
    float: "number",
    str: "text",
    Path: "path",
    tuple: "list",
    dict: "mapping",
}
# The attributes in which pydantic keeps a field's limits
LIMIT_WORDS = {"ge": "at least", "gt": "above", "le": "at most", "lt": "below", "multiple_of": "a multiple of"}

# A flag's help ends with its default in square brackets, if it has one.
HELP_AND_DEFAULT = re.compile(r"(?P<help>.*?) ?(\[(?P<default>[^\[]*)\])?")


def generated_files() -> dict[Path, str]:
    """Return the text that each generated file should have."""
    # Agents and a config file are also looked for in the working folder, so it must be empty.
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        return {
            ROOT / "config.yaml": default_config(),
            ROOT / "docs" / "reference" / "settings.md": page(settings_blocks()),
            ROOT / "docs" / "reference" / "commands.md": page(commands_blocks()),
        }


# Markdown


def page(blocks: Iterable[str]) -> str:
    return "\n\n".join([*blocks, NOTICE]) + "\n"


def paragraph(text: str | None) -> str:
    """Return a docstring's first paragraph, filled anew, since its indentation depends on the version of Python."""
    words = (text or "").split("\n\n")[0].split()
    return textwrap.fill(as_markdown(" ".join(words)), LINE_WIDTH, break_on_hyphens=False)


def as_markdown(text: str) -> str:
    """Return a help text with its flags set as code, and with nothing else that Markdown would take for markup."""
    pieces = text.split("`")
    for index in range(0, len(pieces), 2):  # The pieces between these are code already.
        escaped = pieces[index].replace("*", r"\*").replace("<", "&lt;")
        pieces[index] = re.sub(r"(?<!\S)(--?[a-z](?:[\w.-]*\w)?)", r"`\1`", escaped)
    return "`".join(pieces)


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = ["| " + " | ".join(cells) + " |" for cells in [header, *rows]]
    lines.insert(1, "|---" * len(header) + "|")
    return "\n".join(lines)


def one_of(choices: Iterable[Any]) -> str:
    return ", ".join(f"`{choice}`" for choice in choices)


# Settings


def settings_blocks() -> Iterator[str]:
    yield SETTINGS_INTRODUCTION
    common_sections = sections_of(Agent(network=""))  # This agent changes nothing.
    for name, section in common_sections.items():
        yield f"## {name}"
        yield paragraph(section.__doc__)
        rows = [setting_row(key, field, field.default) for key, field in section.model_fields.items()]
        if rows:
            yield table(["Setting", "Default", "Values", "Meaning"], rows)
        yield from learner_preset_blocks(name)

    yield AGENTS_INTRODUCTION
    for name in BUILTIN_AGENTS:
        yield from agent_blocks(find_agent(name), common_sections)


def learner_preset_blocks(section: str) -> Iterator[str]:
    """Yield a sentence for each preset that changes a learner's own section."""
    learner = builtin_learners().get(section)
    for preset, values in learner.presets.items() if learner else ():
        changes = " and ".join(f"`{key}` is {value_text(value)}" for key, value in values.items())
        yield f"With the preset `{preset}`, {changes}."


def agent_blocks(agent: Agent, common_sections: Mapping[str, type[Section]]) -> Iterator[str]:
    """Yield a table of the common settings that an agent changes, and a table of the settings that it adds."""
    yield f"### {agent.name}"
    layers = {"The agent's value": agent.overrides}
    layers |= {f"Preset `{name}`": preset for name, preset in agent.presets.items() if preset}
    changed = {(section, key) for layer in layers.values() for section, key, _ in entries(layer)}

    changed_rows = []
    added_rows = []
    for name, section in sections_of(agent).items():
        for key, field in section.model_fields.items():
            own_value = agent.overrides.get(name, {}).get(key, field.default)
            if key not in common_sections[name].model_fields:
                added_rows.append(setting_row(f"{name}.{key}", field, own_value))
            elif (name, key) in changed:
                in_layers = [layer.get(name, {}) for layer in layers.values()]
                of_presets = [value_text(values[key]) if key in values else "" for values in in_layers[1:]]
                changed_rows.append([f"`{name}.{key}`", value_text(own_value), *of_presets])
    yield table(["Setting", *layers], changed_rows)
    yield table(["Added setting", "The agent's value", "Values", "Meaning"], added_rows)


def setting_row(name: str, field: FieldInfo, value: Any) -> list[str]:
    allowed = type_names(field.annotation)
    for attribute, words in LIMIT_WORDS.items():
        allowed += [f"{words} {getattr(limit, attribute)}" for limit in field.metadata if hasattr(limit, attribute)]
    meaning = " ".join((field.description or "").split())
    return [f"`{name}`", value_text(value), ", ".join(allowed), as_markdown(meaning)]


def type_names(annotation: Any) -> list[str]:
    """Return the kinds of value, or the very values, that a type allows."""
    origin = get_origin(annotation)
    arguments = get_args(annotation)
    if origin is Literal:
        return [one_of(arguments)]
    if origin is Annotated:
        return type_names(arguments[0])
    if (origin or annotation) in TYPE_NAMES:
        return [TYPE_NAMES[origin or annotation]]
    assert arguments, f"Add {annotation} to TYPE_NAMES."
    names = [name for member in arguments if member is not type(None) for name in type_names(member)]
    return [" or ".join(names)]


def value_text(value: Any) -> str:
    if value is None:
        return "unset"
    if value in ((), {}):
        return "empty"
    if isinstance(value, bool):
        return f"`{str(value).lower()}`"
    if isinstance(value, tuple):
        return f"`{','.join(map(str, value))}`"
    return f"`{value}`"


# Commands


class ParserIsReady(Exception):
    """A command has declared all its flags, and is about to read them."""


class StoppingParser(Parser):
    """A parser that stops its command before that can do anything."""

    def parse_known_args(self, args: Any = None, namespace: Any = None) -> NoReturn:
        raise ParserIsReady


def parser_of(command: str, *first_arguments: str) -> Parser:
    """Return a command's parser, with all its flags."""
    module = command_module(command)
    parser = StoppingParser(" ".join(["nmmo-lab", command, *first_arguments]), description=module.__doc__)
    with contextlib.suppress(ParserIsReady):
        module.run(parser, list(first_arguments))
    return parser


def commands_blocks() -> Iterator[str]:
    yield COMMANDS_INTRODUCTION
    rows = [[f"[`{command}`](#{command})", as_markdown(summary)] for command, summary in COMMANDS.items()]
    yield table(["Command", "Use it to"], rows)
    yield UPSTREAM_SCRIPTS

    for command in COMMANDS:
        parser = parser_of(command)
        yield f"## {command}"
        yield paragraph(parser.description)
        variants = subparsers_of(parser) or [parser_of(command, word) for word in VARIANTS_OF_COMMAND.get(command, ())]
        if not variants:
            yield from argument_blocks(parser)
        for variant in variants:
            yield f"### {variant.prog.removeprefix('nmmo-lab ')}"
            if variant.description != parser.description:
                yield paragraph(f"Use it to {variant.description}.")
            yield from argument_blocks(variant)


def subparsers_of(parser: argparse.ArgumentParser) -> list[argparse.ArgumentParser]:
    actions = [action for action in parser._actions if isinstance(action, argparse._SubParsersAction)]
    return [subparser for action in actions for subparser in action.choices.values()]


def argument_blocks(parser: argparse.ArgumentParser) -> Iterator[str]:
    """Yield a command's usage and a table of its arguments. argparse's own layout depends on the version of Python."""
    actions = [action for action in parser._actions if action.dest != "help" and action.help != argparse.SUPPRESS]
    first_arguments = set(parser.prog.split()[2:])
    actions = [action for action in actions if not first_arguments & set(action.choices or ())]

    usage = [parser.prog, *(value_name(action) for action in actions if not action.option_strings)]
    if any(action.option_strings for action in actions):
        usage.append("[FLAGS]")
    yield f"```text\n{' '.join(usage)}\n```"

    # A command that trains has a group of flags for each section of the settings, which have a page of their own.
    groups = {group.title: group._group_actions for group in parser._action_groups}
    has_all_settings = "train" in groups
    if has_all_settings:
        actions = [action for action in actions if action in groups["positional arguments"] + groups["options"]]
    if actions:
        yield table(["Argument", "Meaning", "Default"], map(argument_row, actions))
    if has_all_settings:
        yield "It also has a flag for each of [the settings](settings.md)."
    elif parser.epilog:
        yield paragraph(parser.epilog)


def argument_row(action: argparse.Action) -> list[str]:
    words = [", ".join(action.option_strings), "" if action.nargs == 0 else value_name(action)]
    parts = HELP_AND_DEFAULT.fullmatch((action.help or "").replace("%%", "%"))
    assert parts, f"The help of {action.dest} should be one line."

    meaning = as_markdown(parts["help"]).removesuffix(".")
    sentences = [meaning[0].upper() + meaning[1:]] if meaning else []
    if action.choices and not action.metavar:
        sentences.append(f"Choices: {one_of(action.choices)}")
    if isinstance(action, argparse._AppendAction):
        sentences.append("It can be repeated")
    text = " ".join(f"{sentence}." for sentence in sentences)
    return [f"`{' '.join(words).strip()}`", text, as_markdown(parts["default"] or "")]


def value_name(action: argparse.Action) -> str:
    """Return what stands for an argument's value in the usage, such as N or [RUNS ...]."""
    name = str(action.metavar or action.dest.rpartition(".")[2].upper())
    return {"?": f"[{name}]", "*": f"[{name} ...]", "+": f"{name} ..."}.get(str(action.nargs), name)


if __name__ == "__main__":
    for path, text in generated_files().items():
        path.write_text(text, encoding="utf-8")
        print(f"Wrote {path.relative_to(ROOT)}.")
