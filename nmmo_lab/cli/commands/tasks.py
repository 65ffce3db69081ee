"""Work with a task set (training, heldout, ...) or a task file (.yaml, .py, .npz, or upstream's .pkl)."""

import argparse
from collections.abc import Sequence
from pathlib import Path
from typing import get_args

from nmmo_lab.cli.arguments import Parser, add_allow_import, count_argument
from nmmo_sim.settings import Engine
from reinforcement_learning.settings import Device

_ACTIONS = {
    "list": "print the tasks",
    "check": "play every task briefly, and name each bad one",
    "embed": "give the tasks vectors from a language model",
    "export": "write a pickle for nmmo, or tables for TensorBoard's embedding projector",
    "plot": "draw the tasks' vectors in two dimensions",
    "stats": "print how a run has done on each task",
}


def _add_flags(action: str, parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    if action == "stats":
        add("run", type=Path, metavar="RUN", help="a run's folder")
        add("--last", type=count_argument(), metavar="N", help="only since its Nth latest policy file [all]")
        return
    add("set", metavar="SET", help="a task set or a task file")
    add_allow_import(parser)
    if action == "list":
        add("--tsv", action="store_true", help="tab-separated, with a header")
    elif action == "check":
        add("--engine", choices=get_args(Engine), default="native", help="[native]")
    elif action == "embed":
        add("-o", "--output", type=Path, metavar="FILE.npz", help="[SET.npz, in the working folder]")
        add(
            "--model",
            help="a causal model's name on the Hugging Face hub, or its folder [deepseek-coder-1.3b-instruct]",
        )
        add("--dtype", choices=["float32", "bfloat16", "float16"], default="float32", help="to compute in [float32]")
        add("--batch-size", type=count_argument(), default=16, metavar="N", help="it does not change the vectors [16]")
        add("--device", choices=get_args(Device), default="auto", help="[auto]")
        add("--trust-remote-code", action="store_true", help="run code that comes with the model")
    elif action == "export":
        add("-o", "--output", type=Path, metavar="FILE.pkl", help="the pickle; without this or --projector, both")
        add("--projector", type=Path, metavar="DIR", help="write vectors.tsv and metadata.tsv there")
        add(
            "--task-size",
            type=count_argument(8, 16384),
            metavar="N",
            help="the width, if the tasks have no vectors yet [2048]",
        )
    else:
        add("-o", "--output", type=Path, metavar="FILE", help="a .png, .pdf or .svg [SET.png, in the working folder]")


def run(parser: Parser, arguments: Sequence[str]) -> None:
    actions = parser.add_subparsers(dest="action", required=True, metavar="ACTION")
    for name, text in _ACTIONS.items():
        _add_flags(name, actions.add_parser(name, help=text, description=text))
    if arguments[:1] == ["--tsv"]:  # flags may come first
        arguments = [*arguments[1:], arguments[0]]
    options = parser.read(arguments)

    from nmmo_lab.workflows import task_tools

    getattr(task_tools, f"{options.action}_tasks")(options)
